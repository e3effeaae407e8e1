-- The balance over time, newest first: the last entry in each span of ARGV[3] milliseconds from
-- ARGV[1] to ARGV[2], and the very first. Each is its time, spent, total and certificates so far.
local log, certificates = KEYS[1], KEYS[2]
local first, time, span = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local BYTES_BEFORE_COARSER = 4 * 1024 * 1024

local function last(stream, id) return redis.call('XREVRANGE', stream, id, '-', 'COUNT', 1)[1] end

local function certificates_by(id)
  local found = last(certificates, id)
  if not found then return 0 end
  local fields = last(log, found[1])[2]
  return cjson.decode(fields[#fields]).number
end

local points, bytes, sequence = {}, 0, 0

local function add(entry)
  local id, fields = unpack(entry)
  local at, number = string.match(id, '(%d+)-(%d+)')
  points[#points + 1] = {at, fields[#fields - 4], fields[#fields - 2], certificates_by(id)}
  bytes, sequence = bytes + #fields[#fields], tonumber(number)
  return tonumber(at)
end

while time >= first do
  local entry = last(log, string.format('%d', time))
  if not entry then break end
  local at = add(entry)
  time = at - (at - first) % span - 1
  -- Huge batches are slow to read, and Redis does nothing else meanwhile.
  if bytes > BYTES_BEFORE_COARSER then span, bytes = span * 2, 0 end
end
if sequence > 1 then add(redis.call('XRANGE', log, '-', '+', 'COUNT', 1)[1]) end
return points
