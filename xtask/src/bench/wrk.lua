-- Makes wrk send one MCP request over and over, and check every reply.
-- The argument is a folder with three files: `heads` (request heads, each followed by an empty
-- line), `request` (the body, with @ID@ for its id) and `result` (what every reply must hold).

local function read(folder, name)
  return assert(io.open(folder .. "/" .. name, "rb")):read("*a")
end

local thread
function setup(only) thread = only end

local result
wrong = 0

function init(args)
  result = read(args[1], "result")
  local before, after = read(args[1], "request"):match("^(.-)@ID@(.*)$")
  local id, starts = 100000000, {}
  local length = "Content-Length: " .. #(before .. id .. after) .. "\r\n\r\n"
  for head in read(args[1], "heads"):gmatch("(.-\r\n)\r\n") do
    starts[#starts + 1] = head .. length .. before
  end
  if #starts == 1 then
    -- Modern requests are independent, so they may share an id.
    local same = starts[1] .. id .. after
    request = function() return same end
  else
    request = function()
      id = id + 1
      return starts[id % #starts + 1] .. id .. after
    end
  end
end

function response(status, _, body)
  if status ~= 200 or not body:find(result, 1, true) then wrong = wrong + 1 end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = thread:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
  print(string.format('{"requests":%d,"failed":%d,"p50":%d,"p99":%d}',
    summary.requests, failed, latency:percentile(50), latency:percentile(99)))
end
