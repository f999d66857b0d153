-- What every script starts with. Times are milliseconds on Redis's clock, so that the clocks of
-- the replicas need not agree.
local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000

-- Some versions of Redis would write a round number with an exponent, and then refuse it.
local function whole(number)
  return string.format('%.0f', math.ceil(number))
end

local function expire(key, life)
  redis.call('PEXPIRE', key, whole(life))
end

-- Makes a key last at least this long.
local function extend(key, life)
  if redis.call('PTTL', key) < life then expire(key, life) end
end

