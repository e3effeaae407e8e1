-- All of a ledger that changes in place, at one instant: KEYS, of which the first lists its
-- documents, and each document whose version is not the one in ARGV[2], which was copied before.
-- Each is its name, milliseconds left, type and contents.
local prefix, copied = ARGV[1], cjson.decode(ARGV[2])
local found = {}

local function add(key)
  local kind = redis.call('TYPE', key).ok
  if kind == 'none' then return end
  local contents = kind == 'zset' and redis.call('ZRANGE', key, 0, -1, 'WITHSCORES')
    or redis.call('HGETALL', key)
  found[#found + 1] = {key, redis.call('PTTL', key), kind, contents}
end

for _, key in ipairs(KEYS) do add(key) end
for _, name in ipairs(redis.call('ZRANGE', KEYS[1], 0, -1)) do
  if redis.call('HGET', prefix .. name, 'version') ~= copied[name] then add(prefix .. name) end
end
return found
