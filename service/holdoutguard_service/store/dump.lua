-- All of a ledger at one instant, but for its stored replies: name, milliseconds left, value.
-- KEYS are its account and the keys that a scan found. Only a commit since then can have added any.
local entries_before_scan, pattern, replies = ARGV[1], ARGV[2], ARGV[3]
local unchanged = redis.call('HGET', KEYS[1], 'entries') == entries_before_scan

local dumped = {}
for _, key in ipairs(unchanged and KEYS or redis.call('KEYS', pattern)) do
  if key:sub(1, #replies) ~= replies then
    dumped[#dumped + 1] = {key, redis.call('PTTL', key), redis.call('DUMP', key)}
  end
end
return dumped
