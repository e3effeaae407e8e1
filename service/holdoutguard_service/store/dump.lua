-- All of a ledger at one instant, but for its stored replies: name, milliseconds left, value.
-- KEYS[1] only routes this to the ledger's node; every key that matches shares its slot.
local pattern, replies = ARGV[1], ARGV[2]

local dumped = {}
for _, key in ipairs(redis.call('KEYS', pattern)) do
  if key:sub(1, #replies) ~= replies then
    dumped[#dumped + 1] = {key, redis.call('PTTL', key), redis.call('DUMP', key)}
  end
end
return dumped
