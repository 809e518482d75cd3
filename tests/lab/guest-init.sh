#!/bin/busybox sh
# The guest's first process. The host's files are a read-only lower layer; writes go to memory.
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done
nine_p=trans=virtio,version=9p2000.L,msize=512000
mkdir /lower /memory /new
mount -t 9p -o $nine_p,ro,cache=loose root /lower
mount -t tmpfs -o mode=755 memory /memory
mkdir /memory/upper /memory/work
mount -t overlay -o lowerdir=/lower,upperdir=/memory/upper,workdir=/memory/work overlay /new

mount -t proc proc /new/proc
mount -t sysfs sys /new/sys
mount -t devtmpfs dev /new/dev
mount -t tmpfs run /new/run
mkdir -p /new/dev/pts /new/dev/shm /new/run/share
mount -t devpts pts /new/dev/pts
mount -t tmpfs shm /new/dev/shm
mount -t 9p -o $nine_p share /new/run/share
mount -t cgroup2 -o nsdelegate,memory_recursiveprot cgroup2 /new/sys/fs/cgroup
echo "+cpu +cpuset +memory +pids +io" > /new/sys/fs/cgroup/cgroup.subtree_control
ip link set lo up

cp /bin/busybox /new/run/busybox
exec switch_root /new /bin/bash -c \
    'bash /run/share/command.sh; echo $? > /run/share/status; /run/busybox poweroff -f'
