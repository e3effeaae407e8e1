-- Reads all that a request needs from one ledger, in one round trip. Writes nothing.
local account, tokens, spent_by_token, document, reply = unpack(KEYS)
local token_id, spender = ARGV[1], ARGV[2]

local grant = redis.call('HGET', tokens, token_id)
if grant and spender == '' then
  spender = token_id .. ' ' .. cjson.decode(grant).name
end

return {
  redis.call('TIME'),
  redis.call('HMGET', account, 'format', 'state', 'key', 'total', 'spent', 'reserve', 'entries',
    'answers', 'certificates', 'refusals', 'created', 'updated', 'vault_spent', 'vault_paid', 'notices'),
  grant,
  redis.call('ZSCORE', spent_by_token, spender),
  redis.call('HMGET', document, 'version', 'public', 'secret', 'bulk'),
  redis.call('HMGET', reply, 'digest', 'entry', 'private'),
}
