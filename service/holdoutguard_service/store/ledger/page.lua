-- A page of the log: the entries that are in every index given (KEYS[2] onward).
-- It bounds its own work, so it may stop early; it then returns the last id that it looked at.
local log = KEYS[1]
local command, from, to, limit = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
local MOST_LOOKS, MOST_BYTES = 5000, 2 * 1024 * 1024
local UNPACKED_ANSWER_BYTES = 100

local source = log
for i = 2, #KEYS do
  if source == log or redis.call('XLEN', KEYS[i]) < redis.call('XLEN', source) then
    source = KEYS[i]
  end
end

local function in_every_index(id)
  for i = 2, #KEYS do
    if KEYS[i] ~= source and #redis.call('XRANGE', KEYS[i], id, id) == 0 then return false end
  end
  return true
end

local entries, looks, bytes, last = {}, 0, 0, false
while true do
  local found = redis.call(command, source, last and '(' .. last or from, to, 'COUNT', 16)
  if #found == 0 then return {entries, false} end
  for _, entry in ipairs(found) do
    if #entries == limit or looks == MOST_LOOKS or bytes > MOST_BYTES then return {entries, last} end
    last, looks = entry[1], looks + 1
    if in_every_index(last) then
      entry = source == log and entry or redis.call('XRANGE', log, last, last)[1]
      if entry then -- only a damaged log lacks it
        local fields = entry[2]
        local details, answers = fields[#fields], fields[#fields - 6] or 0
        entries[#entries + 1] = entry
        bytes = bytes + #details + UNPACKED_ANSWER_BYTES * answers
      end
    end
  end
end
