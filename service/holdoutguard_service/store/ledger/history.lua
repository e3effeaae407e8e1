-- The balance over time, newest first: the last entry in each span of ARGV[3] milliseconds, from
-- the id ARGV[2] back to the time ARGV[1], and the very first entry.
local log = KEYS[1]
local first, cursor, span, most_points = tonumber(ARGV[1]), ARGV[2], tonumber(ARGV[3]), ARGV[4]
local stride = math.ceil(redis.call('XLEN', log) / most_points)
local BYTES_BEFORE_COARSER = 4 * 1024 * 1024

local function by_name(flat)
  local fields = {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

local points, bytes, sequence = {}, 0, 0

local function add(entry)
  local id, fields = entry[1], by_name(entry[2])
  local at, number = string.match(id, '(%d+)-(%d+)')
  local lead = tonumber(fields.lead or 0)
  points[#points + 1] = {at - lead, fields.spent, fields.total,
    fields.certificates or 0, fields.vault_spent or 0, fields.vault_paid or 0}
  bytes, sequence = bytes + #fields.details, tonumber(number)
  return tonumber(at), lead
end

repeat
  local entry = redis.call('XREVRANGE', log, cursor, '-', 'COUNT', 1)[1]
  if not entry then break end
  local at, lead = add(entry)
  if lead > span then -- after a clock jump many ids share one time, so count entries instead
    cursor = string.format('%d-%d', at, math.max(sequence - stride, 0))
  else
    at = at - (at - first) % span - 1
    cursor = string.format('%d', at)
  end
  -- Huge batches are slow to read, and Redis does nothing else meanwhile.
  if bytes > BYTES_BEFORE_COARSER then span, stride, bytes = span * 2, stride * 2, 0 end
until at < first
if sequence > 1 then add(redis.call('XRANGE', log, '-', '+', 'COUNT', 1)[1]) end
return points
