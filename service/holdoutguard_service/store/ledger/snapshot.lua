-- Reads all that a request needs from one ledger, in one round trip. Writes nothing.
local account, tokens, spent_by_token, document, reply, log = unpack(KEYS)
local token_id, spender = ARGV[1], ARGV[2]

local grant = redis.call('HGET', tokens, token_id)
if grant and spender == '' then
  spender = token_id .. ' ' .. cjson.decode(grant).name
end

local fields = redis.call('HMGET', account, 'updated', 'entries', 'format', 'state', 'key',
  'notices', 'edition_id', 'next_edition', 'total', 'spent', 'reserve', 'answers', 'certificates',
  'refusals', 'created', 'vault_spent', 'vault_paid', 'lead', 'losses', 'vault_full', 'linked',
  'inherited_spent', 'inherited_vault', 'closed')

-- The remaining arguments are the ids of entries that the log should have.
local last_id, missing = fields[1] and fields[1] .. '-' .. fields[2], {}
for i = 3, #ARGV do
  if ARGV[i] ~= last_id and #redis.call('XRANGE', log, ARGV[i], ARGV[i]) == 0 then
    missing[#missing + 1] = i - 3
  end
end

return {
  redis.call('TIME'),
  fields,
  grant,
  redis.call('ZSCORE', spent_by_token, spender),
  redis.call('HMGET', document, 'version', 'public', 'secret', 'bulk'),
  redis.call('HMGET', reply, 'digest', 'entry', 'private'),
  missing,
}
