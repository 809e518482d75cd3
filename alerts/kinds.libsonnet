// Each kind of finding has an alert, and this is its cause in words.
{
  'oom-kill': 'killed for want of memory',
  'memory-growth': 'memory is growing towards the limit',
  'memory-pressure': 'slowed by reclaim or swap',
  'shm-exhausted': 'shared memory is running out',

  'cpu-above-quota': 'uses more CPU than was declared',
  'cpu-throttling': 'throttled by the CPU limit',
  'cpu-oversubscribed': 'far more compute threads than cores',
  'idle-spin': 'burns a core with nothing to do',

  'worker-crash': 'crashed',
  'worker-timeout': 'killed by its supervisor for taking too long',
  'worker-lost': 'gone and not replaced',
  'model-load-failure': 'the model does not load',
  'probe-kill': 'killed after a failed health probe',
  'cancel-kills-worker': 'a cancelled call cost a worker',

  'worker-hang': 'hung with requests waiting',
  'event-loop-blocked': 'the event loop is blocked',

  overload: 'requests arrive faster than they finish',
  slowdown: 'much slower than its own baseline',
  'slow-start': 'slow to start',
  'model-reload-stall': 'requests wait while a model is loaded again',

  'client-timeout': 'callers time out before the reply',
  'client-disconnect': 'callers leave before the reply',
  'load-shedding': 'refuses requests as too busy',
  'request-timeout': 'requests pass the time limit of the server',
  'handler-error': 'the handler raises errors',
  'keepalive-race': 'idle connections close as callers reuse them',
  'keepalive-mid-request': 'the keep-alive timer cuts open requests',
  'connection-dropped': 'connections drop with requests open',
  'grpc-limit': 'calls break a gRPC limit',
  'shutdown-drops-requests': 'a planned stop cut requests',

  'risky-setting': 'a setting invites failure',

  'fd-exhausted': 'file descriptors are running out',
  'pid-limit': 'processes and threads are at their limit',
  'disk-full': 'the disk is filling up',

  'gpu-oom': 'out of GPU memory',
  'gpu-held': 'another process holds the GPU memory',
  'gpu-fault': 'the GPU reports a fault',
  'gpu-unavailable': 'cannot use the GPU',
  'gpu-throttled': 'the GPU is throttled',
  'cpu-fallback': 'the model runs on the CPU, not the GPU',
  'kv-cache-pressure': 'the KV cache is full',
}
