-- This script is one round trip of one worker, as one atomic step: its commits and other operations, and then its
-- new leases. message.rs writes the arguments and reads the reply. Times are the server's, in ms.
--
-- A request is one string, which sorts in the order that requests go in:
--     host NUL priority(8) number(12) deaths(1) kind(1) fingerprint(16) json
-- Its kind is "n" if it is new, "h" if it is a redirect hop, and "u" if it skips the filter.

local META, SEEN, REDIRECTED, QUEUE, LATER, READY, TIMED, HOSTS, LEASES, HOPS, WORKERS, ABOUT, SEQUENCES,
  VALUES, VALUE_LOG, COOKIES, COOKIE_LOG, LOCKS, ITEMS, FAILED, STATS = unpack(KEYS)
-- A request that was in progress at this many deaths goes to a worker alone, and at that many is set aside.
local SUSPECT, GUILTY = 2, 4
-- These are the deaths that a worker's end adds to each request that it held.
local DIED, ALIVE = 1, 0
-- A lease whose request was not sent does not delay its host's next one.
local SENT, UNSENT = true, false
local HOST_REMEMBERED = 60000
-- A postponed request waits in LATER, under this score plus the count of the workers that had joined by then.
local POSTPONED = 1e13

local call, at = redis.call, 0
local function text() at = at + 1; return ARGV[at] end
local function number() return tonumber(text()) end
local function flag() return text() == "1" end
local function list(read)
  local all = {}
  for index = 1, number() do all[index] = read() end
  return all
end
local function push(holder, name, value)
  holder[name] = holder[name] or {}
  table.insert(holder[name], value)
end

local meta, fields = {}, call("HGETALL", META)
for index = 1, #fields, 2 do meta[fields[index]] = fields[index + 1] end
if meta.id ~= text() then return redis.error_reply("GONE the job is not on the server") end
local function state(name) return tonumber(meta[name] or 0) end
local edited = {}
local function set(name, value) meta[name], edited[name] = value, true end
local function add(name, amount) set(name, state(name) + amount); return meta[name] end

local clock = call("TIME")
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local me, sequence, lease_time, per_host, capacity = text(), number(), number(), number(), number()
local start_delay, least_delay, jitter = number(), number(), number()
local reply, stats = {}, {}
local function count(key, amount) stats[key] = (stats[key] or 0) + amount end

-- A server that is out of memory lets a script go on only if its first write is one that frees some.
-- So the collector begins with such a write whenever it has items to take away.
local collector, collected, collected_bytes = text(), text(), text()
if collector ~= "" and call("XLEN", ITEMS) > 0 then call("XTRIM", ITEMS, "MINID", 0) end
if collected ~= "" and meta.collector == collector then
  call("XTRIM", ITEMS, "MINID", collected)
  call("XDEL", ITEMS, collected)
  set("collected", collected)
  set("collected_bytes", collected_bytes)
end

local hosts = {}
local function host_of(request)
  local name = request:sub(1, request:find("\0", 1, true) - 1)
  if not hosts[name] then
    local packed = call("HGET", HOSTS, name)
    hosts[name] = packed and cmsgpack.unpack(packed) or { pending = 0, open = 0, last = 0, jitter = 1, crawl = 0, pause = 0 }
  end
  return hosts[name], name
end

local function parts(request)
  local start = request:find("\0", 1, true) + 21
  return tonumber(request:sub(start, start)), request:sub(start + 1, start + 1), request:sub(start + 2, start + 17), request:sub(start + 18), start
end

local function change_pending(request, by)
  local host = host_of(request)
  add("hosts", (host.pending == 0 and 1 or 0) - (host.pending + by == 0 and 1 or 0))
  add("pending", by)
  host.pending = host.pending + by
end

local function queue(request)
  host_of(request)
  call("ZADD", QUEUE, 0, request)
end

local function read_request()
  return { start = text(), kind = text(), fingerprint = text(), json = text(), wait = number() }
end

local function enqueue(new)
  local request = new.start .. string.format("%012x", add("number", 1)) .. "0" .. new.kind .. new.fingerprint .. new.json
  change_pending(request, 1)
  count("scheduler/enqueued", 1)
  if new.wait > 0 then call("ZADD", LATER, now + new.wait, request) else queue(request) end
end

local function fail(json, cause, message)
  call("RPUSH", FAILED, cjson.encode({ json, cause, message }))
end

-- Ends a lease. The hops to the same URL that waited for it go back in the queue.
local function close(token, lease, sent)
  call("HDEL", LEASES, token)
  local host, _, kind, fingerprint = host_of(lease.request), parts(lease.request)
  host.open = host.open - 1
  if not sent and host.last == lease.start then host.last = lease.before end
  if kind == "h" then
    for _, request in ipairs(cmsgpack.unpack(call("HGET", HOPS, fingerprint))) do queue(request) end
    call("HDEL", HOPS, fingerprint)
  end
end

local function find_lease(token)
  local packed = call("HGET", LEASES, token)
  return packed and cmsgpack.unpack(packed)
end

local function take_back(worker, kept, new_deaths)
  local all = call("HGETALL", LEASES)
  for index = 1, #all, 2 do
    local lease = cmsgpack.unpack(all[index + 1])
    if lease.worker == worker and not kept[all[index]] then
      close(all[index], lease, SENT)
      local deaths, _, _, json, start = parts(lease.request)
      deaths = deaths + new_deaths
      if deaths < GUILTY then
        queue(lease.request:sub(1, start - 1) .. deaths .. lease.request:sub(start + 1))
      else
        change_pending(lease.request, -1)
        fail(json, "kills_workers", deaths .. " workers died while they had it")
        push(reply, "set_aside", json)
      end
    end
  end
end

local function remove(worker, new_deaths)
  take_back(worker, {}, new_deaths)
  call("ZREM", WORKERS, worker)
  call("HDEL", ABOUT, worker)
  local locks = call("HGETALL", LOCKS)
  for index = 1, #locks, 2 do
    if locks[index + 1] == worker then call("HDEL", LOCKS, locks[index]) end
  end
end

reply.was_absent = call("ZADD", WORKERS, now + lease_time, me) == 1
for _, dead in ipairs(call("ZRANGEBYSCORE", WORKERS, "-inf", now)) do remove(dead, DIED) end

local cookies_before = state("cookie_version")
local function read_change() return { key = text() .. "\0" .. text(), value = flag() and text() } end
local function write(changes, values, log, version)
  for _, change in ipairs(changes) do
    if change.value then call("HSET", values, change.key, change.value) else call("HDEL", values, change.key) end
    call("ZADD", log, add(version, 1), change.key)
  end
end

local function changes_in(values, log, prefix, after, up_to)
  local found = {}
  for _, key in ipairs(call("ZRANGEBYSCORE", log, after + 1, up_to)) do
    if key:sub(1, #prefix) == prefix then push(found, "all", { key:sub(#prefix + 1), call("HGET", values, key) or cjson.null }) end
  end
  return found.all
end

local function holds_locks(changes)
  for _, change in ipairs(changes) do
    if call("HGET", LOCKS, change.key:match("^%Z*")) ~= me then return false end
  end
  return true
end

local function read_pace() return { sent = flag(), throttle = number(), crawl = number(), pause = number() } end
local function learn_pace(lease, pace)
  local host = host_of(lease.request)
  if pace.throttle >= 0 then host.throttle = pace.throttle end
  host.crawl = math.max(host.crawl, pace.crawl)
  if pace.pause > 0 then host.pause = math.max(host.pause, now + pace.pause) end
end

local operations = {}

-- Answers with a digit for each new request, 1 if it was not a duplicate, or with "late".
function operations.commit()
  local token, pace, redirected, delivered, cause, message = text(), read_pace(), flag(), flag(), text(), text()
  -- A batch of start requests has no position if the worker's differ from the job's.
  local is_starts, starts_from, starts, digest, starts_done, template = flag(), number(), number(), text(), flag(), text()
  local again, requests = list(read_request), list(read_request)
  local item_count, lines, changes, learnt = number(), text(), list(read_change), list(read_change)

  local lease = token ~= "" and find_lease(token)
  if token ~= "" and not lease or starts_from and (starts_from ~= state("start_cursor") or state("starts_done") == 1) then
    return "late"
  end
  if lease then close(token, lease, pace.sent) end
  if not holds_locks(changes) then
    if lease then queue(lease.request) end
    return "late"
  end
  if lease then
    local _, kind, fingerprint, json = parts(lease.request)
    learn_pace(lease, pace)
    change_pending(lease.request, -1)
    count("scheduler/dequeued", 1)
    if redirected and not lease.is_duplicate and kind ~= "u" and call("SISMEMBER", SEEN, fingerprint) == 1 then
      call("SADD", REDIRECTED, fingerprint)
    elseif kind == "h" and delivered then
      call("SADD", SEEN, fingerprint)
      call("SREM", REDIRECTED, fingerprint)
    end
    if cause ~= "" then fail(json, cause, message) end
    if delivered and not meta.any_usable then set("any_usable", 1) end
    if delivered then add("pages", 1) end
  elseif is_starts then
    if starts_from then
      add("start_cursor", starts)
      set("start_digest", digest)
    else
      set("starts_differ", 1)
    end
    if starts_done then set("starts_done", 1) end
    set("template", meta.template or template)
  end
  for _, request in ipairs(again) do enqueue(request) end
  local answers = {}
  for index, request in ipairs(requests) do
    local is_new
    if request.kind == "u" then
      is_new = not is_starts or call("SADD", SEEN, request.fingerprint) == 1 or not meta.starts_differ
    else
      is_new = call("HEXISTS", HOPS, request.fingerprint) == 0 and call("SADD", SEEN, request.fingerprint) == 1
    end
    if is_new then enqueue(request) else count("dupefilter/filtered", 1) end
    answers[index] = is_new and 1 or 0
  end
  if item_count > 0 then
    set("last_item", call("XADD", ITEMS, "*", "bytes", add("item_bytes", #lines), "lines", lines))
    count("item_scraped_count", item_count)
  end
  write(changes, VALUES, VALUE_LOG, "value_version")
  write(learnt, COOKIES, COOKIE_LOG, "cookie_version")
  return table.concat(answers)
end

function operations.release()
  local token, pace = text(), read_pace()
  local lease = find_lease(token)
  if not lease then return "late" end
  close(token, lease, pace.sent)
  learn_pace(lease, pace)
  queue(lease.request)
end

function operations.postpone()
  local token, learnt = text(), list(read_change)
  local lease = find_lease(token)
  if not lease then return "late" end
  close(token, lease, UNSENT)
  call("ZADD", LATER, POSTPONED + state("joined"), lease.request)
  add("postponed", 1)
  write(learnt, COOKIES, COOKIE_LOG, "cookie_version")
end

-- A worker that joins gives the postponed requests another chance.
function operations.resume()
  add("joined", 1)
  set("postponed", 0)
end

function operations.write()
  local changes = list(read_change)
  if not holds_locks(changes) then return "late" end
  write(changes, VALUES, VALUE_LOG, "value_version")
end

function operations.unlock()
  local store = text()
  if call("HGET", LOCKS, store) == me then call("HDEL", LOCKS, store) end
end

function operations.count()
  list(function() count(text(), number()) end)
  call("HSET", ABOUT, me, text())
  local deepest = number()
  if deepest > tonumber(call("HGET", STATS, "request_depth_max") or 0) then call("HSET", STATS, "request_depth_max", deepest) end
end

-- The folder of a collector that has gone holds items that are nowhere else, until its feeds are closed.
function operations.collect()
  local is_taken = meta.collector and meta.collector ~= collector
    and (call("ZSCORE", WORKERS, meta.collecting) or meta.collected ~= meta.delivered)
  if is_taken then return "late" end
  set("collector", collector)
  set("collecting", me)
end

function operations.deliver()
  if meta.collector == collector and meta.collected then set("delivered", meta.collected) end
end

function operations.retry()
  local retried, requests = number(), list(read_request)
  if retried ~= state("retried") then return "late" end
  add("retried", #requests)
  call("LTRIM", FAILED, #requests, -1)
  for _, request in ipairs(requests) do enqueue(request) end
end

local leaves = false
function operations.leave() leaves = true end

local wanted, cookies_known, locks = number(), number(), list(function() return { store = text(), known = number() } end)
local is_repeat, held = flag(), {}
list(function() held[text()] = true end)
-- A message whose reply was lost comes again, and has no second effect.
if sequence > tonumber(call("HGET", SEQUENCES, me) or 0) then
  call("HSET", SEQUENCES, me, sequence)
  while at < #ARGV do push(reply, "answers", operations[text()]() or "") end
end
if is_repeat then take_back(me, held, ALIVE) end
if leaves then
  remove(me, ALIVE)
  call("HDEL", SEQUENCES, me)
end

-- A worker that has asked for a store gets it before one that has just had it.
for _, lock in ipairs(locks) do
  local holder, next_in_line = unpack(call("HMGET", LOCKS, lock.store, lock.store .. "\0"))
  if holder == me or not holder and (not next_in_line or next_in_line == me) then
    call("HSET", LOCKS, lock.store, me)
    if next_in_line == me then call("HDEL", LOCKS, lock.store .. "\0") end
    local changes = changes_in(VALUES, VALUE_LOG, lock.store .. "\0", lock.known, "+inf")
    push(reply, "locked", { store = lock.store, version = state("value_version"), changes = changes })
  elseif not next_in_line then
    call("HSET", LOCKS, lock.store .. "\0", me)
  end
end
-- The hosts' health is kept with the cookies.
if cookies_known < cookies_before then
  reply.cookies = changes_in(COOKIES, COOKIE_LOG, "cookies\0", cookies_known, cookies_before)
  reply.health = changes_in(COOKIES, COOKIE_LOG, "hosts\0", cookies_known, cookies_before)
end

local workers = call("ZCARD", WORKERS)
local function head(name) return call("ZRANGEBYLEX", QUEUE, "[" .. name .. "\0", "(" .. name .. "\1", "LIMIT", 0, 1)[1] end

-- Puts a host among those that are ready, those that wait for a time, or neither. None gets more
-- than its share, so slow ones cannot take every concurrency slot.
local function schedule_host(host, name)
  local share = math.max(math.floor(workers * capacity / math.max(state("hosts"), 1)), 1)
  local next_start = math.max(host.last + math.max(math.max(host.throttle or start_delay, least_delay) * host.jitter, host.crawl), host.pause)
  host.head = host.open < math.min(per_host, share) and host.pending > host.open and head(name) or nil
  local rank = host.head and next_start <= now and host.head:sub(#name + 2, #name + 21) .. name or nil
  if rank ~= host.rank then
    if host.rank then call("ZREM", READY, host.rank) end
    if rank then call("ZADD", READY, 0, rank) end
    host.rank = rank
  end
  host.is_forgotten = host.pending == 0 and next_start + HOST_REMEMBERED <= now
  if host.pending == 0 and not host.is_forgotten or host.head and not rank then
    call("ZADD", TIMED, math.ceil(next_start) + (host.pending == 0 and HOST_REMEMBERED or 0), name)
  end
end

local function take_due(key, take, from, to)
  for _, due in ipairs(call("ZRANGEBYSCORE", key, from or "-inf", to or now, "LIMIT", 0, 1000)) do
    call("ZREM", key, due)
    take(due)
  end
end
if capacity > 0 then
  take_due(LATER, queue)
  take_due(LATER, queue, POSTPONED, POSTPONED + state("joined") - 1)
  take_due(TIMED, function(name) host_of(name .. "\0") end)
  for name, host in pairs(hosts) do schedule_host(host, name) end
else
  -- A caller that takes no requests may not have the job's settings, and leaves the scheduling of hosts to
  -- one that does.
  for name in pairs(hosts) do call("ZADD", TIMED, now, name) end
end

local granted = 0
while granted < wanted do
  local best = call("ZRANGE", READY, 0, 0)[1]
  if not best then break end
  local host, name = host_of(best:sub(21) .. "\0")
  local request = host.head or head(name)
  local deaths, kind, fingerprint, json = parts(request)
  if deaths >= SUSPECT and (granted > 0 or wanted < capacity) then break end
  call("ZREM", QUEUE, request)
  local behind = kind == "h" and call("HGET", HOPS, fingerprint)
  if behind then
    behind = cmsgpack.unpack(behind)
    table.insert(behind, request)
    call("HSET", HOPS, fingerprint, cmsgpack.pack(behind))
  else
    granted = granted + 1
    local token, lease = me .. "/" .. sequence .. "/" .. add("leases", 1), { worker = me, request = request, start = now, before = host.last }
    if kind == "h" then
      call("HSET", HOPS, fingerprint, cmsgpack.pack({}))
      lease.is_duplicate = call("SISMEMBER", SEEN, fingerprint) == 1 and call("SISMEMBER", REDIRECTED, fingerprint) == 0
    end
    call("HSET", LEASES, token, cmsgpack.pack(lease))
    host.open, host.last, host.jitter = host.open + 1, now, jitter
    push(reply, "leases", { token = token, json = json, is_duplicate = lease.is_duplicate, is_suspect = deaths >= SUSPECT, throttle = host.throttle })
  end
  schedule_host(host, name)
  if deaths >= SUSPECT then break end
end

for name, host in pairs(hosts) do
  local is_forgotten = host.is_forgotten
  host.head, host.is_forgotten = nil, nil
  if is_forgotten then call("HDEL", HOSTS, name) else call("HSET", HOSTS, name, cmsgpack.pack(host)) end
end
for key, amount in pairs(stats) do call("HINCRBY", STATS, key, amount) end
local changed = {}
for name in pairs(edited) do
  table.insert(changed, name)
  table.insert(changed, meta[name])
end
if #changed > 0 then call("HSET", META, unpack(changed)) end

if granted < wanted then
  for _, key in ipairs({ LATER, TIMED }) do
    local due = call("ZRANGE", key, 0, 0, "WITHSCORES")[2]
    if due then reply.wait = math.min(reply.wait or math.huge, math.max(due - now, 0)) end
  end
end
reply.view = {
  pending = state("pending") - state("postponed"), postponed = state("postponed"), delivered = state("pages"),
  start_digest = meta.start_digest, workers = workers, start_cursor = state("start_cursor"), starts_done = state("starts_done") == 1,
  any_usable = state("any_usable") == 1, last_item = meta.last_item, is_collector = meta.collector == collector,
  -- A server that has gone back to a snapshot may be behind its collector.
  backlog = math.max(state("item_bytes") - state("collected_bytes"), 0),
  has_collector = meta.collecting ~= nil and call("ZSCORE", WORKERS, meta.collecting) ~= false, cookie_version = state("cookie_version"),
}
return cjson.encode(reply)
