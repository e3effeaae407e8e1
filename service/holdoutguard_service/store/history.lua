-- The balance over time, newest first: the last entry in each span of ARGV[3] milliseconds from
-- ARGV[1] to ARGV[2], as its time, spent, total and the number of certificates so far.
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

local points, bytes = {}, 0
while time >= first do
  local entry = last(log, string.format('%d', time))
  if not entry then break end
  local id, fields = unpack(entry)
  local at, count = tonumber(string.match(id, '%d+')), #fields
  points[#points + 1] = {at, fields[count - 4], fields[count - 2], certificates_by(id)}
  time = at - (at - first) % span - 1
  -- Huge batches are slow to read, and Redis does nothing else meanwhile.
  bytes = bytes + #fields[count]
  if bytes > BYTES_BEFORE_COARSER then span, bytes = span * 2, 0 end
end
return points
