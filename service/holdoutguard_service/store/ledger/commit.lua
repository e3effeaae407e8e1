-- The only writer of a budget. Returns the ledger's new position, or else 'stale', 'wait' or 'full'
-- having charged nothing. A Lua error does not roll back, so every check precedes the first write.
local account, log, reply, turns, spent_by_token, answers_by_token, spent_by_run, answers_by_run =
  unpack(KEYS, 1, 8)
local plan, details, private = cjson.decode(ARGV[1]), ARGV[2], ARGV[3]
local TURN_MS = 1000

local function numbers(...)
  local values = redis.call('HMGET', account, ...)
  for i = 1, #values do values[i] = tonumber(values[i]) or 0 end
  return unpack(values)
end

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local total, spent, reserve, entries, answers, updated, greatest_lead, log_bytes, created =
  numbers('total', 'spent', 'reserve', 'entries', 'answers', 'updated', 'greatest_lead', 'log_bytes',
    'created')

local function affordable()
  if plan.needed == 0 then return true end
  local needed = plan.needed + (plan.may_use_reserve and 0 or reserve)
  if needed > total - spent then return false end
  if not plan.allowance then return true end
  if plan.is_searcher then needed = plan.needed end
  return needed <= plan.allowance - (tonumber(redis.call('ZSCORE', spent_by_token, plan.spender)) or 0)
end

local function as_expected()
  for _, expected in ipairs(plan.expect) do
    local key, field, value = unpack(expected)
    if (redis.call('HGET', KEYS[key], field) or '') ~= value then return false end
  end
  return redis.call('EXISTS', reply) == 0 and now < (plan.expires or math.huge) and affordable()
end

-- A commit that keeps losing races queues here, and others wait for it, so none starves.
local function refuse(reason)
  if plan.queue then
    redis.call('ZREMRANGEBYSCORE', turns, 0, now - TURN_MS)
    redis.call('ZADD', turns, 'NX', now, plan.contender)
    redis.call('PEXPIRE', turns, TURN_MS)
  end
  return reason
end

-- A turn dated in the future was taken while the clock was wrong.
local first_in_line = redis.call('ZRANGEBYSCORE', turns, now - TURN_MS + 1, now, 'LIMIT', 0, 1)[1]
if first_in_line and first_in_line ~= plan.contender then return refuse('wait') end
if not as_expected() then return refuse('stale') end
if log_bytes >= (plan.log_limit or math.huge) then return 'full' end

-- When Redis is out of memory it refuses a script's first write, unless that is a deletion, and
-- never a later one. `reply` does not exist, so this deletes nothing.
if plan.urgent then redis.call('DEL', reply) end

-- Ids must rise even if the clock falls, so an entry records how far its id leads the clock.
local id_ms = math.max(now, updated)
local lead = id_ms - now
entries, spent, total = entries + 1, spent + plan.cost, plan.total or total
redis.call('HSET', account, 'total', total, 'spent', spent,
  'entries', entries, 'answers', answers + plan.answers, 'updated', id_ms, 'lead', lead,
  'greatest_lead', math.max(lead, greatest_lead), 'log_bytes', log_bytes + plan.bytes)
if entries == 1 then
  created = now
  redis.call('HSET', account, 'created', now)
end

local next_argument = 4
for _, write in ipairs(plan.writes) do
  local command, key, count = unpack(write)
  redis.call(command, KEYS[key], unpack(ARGV, next_argument, next_argument + count - 1))
  next_argument = next_argument + count
end

local id = string.format('%d-%d', id_ms, entries)
local certificates, vault_spent, vault_paid, losses =
  numbers('certificates', 'vault_spent', 'vault_paid', 'losses')
redis.call('XADD', log, id, 'lead', lead, 'certificates', certificates, 'vault_spent', vault_spent,
  'vault_paid', vault_paid, 'kind', plan.kind, 'token', plan.token, 'token_id', plan.token_id,
  'run', plan.run, 'cost', plan.cost, 'answers', plan.answers, 'spent', spent, 'total', total,
  'details', details)
for _, key in ipairs(plan.indexes) do redis.call('XADD', KEYS[key], id, '', '') end

if plan.cost ~= 0 or plan.answers > 0 then
  redis.call('ZINCRBY', spent_by_token, plan.cost, plan.spender)
  redis.call('ZINCRBY', answers_by_token, plan.answers, plan.spender)
  if plan.run ~= '' then
    redis.call('ZINCRBY', spent_by_run, plan.cost, plan.run)
    redis.call('ZINCRBY', answers_by_run, plan.answers, plan.run)
  end
end

if plan.digest then
  redis.call('HSET', reply, 'digest', plan.digest, 'entry', id, 'private', private)
  redis.call('PEXPIRE', reply, plan.replay_ms)
end
if first_in_line then redis.call('ZREM', turns, plan.contender) end
return {losses, entries, id_ms, spent, total, created}
