#!/busybox sh
# The guest's first process. Any failure ends it, which halts the guest without a result.
set -e
/busybox mkdir -p /bin /proc /sys /dev /root
/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do
  [ ! -f "$module" ] || insmod "$module"
done
ip link set lo up
hostname localhost

options=trans=virtio,version=9p2000.L,msize=512000,access=any
mount -t 9p -o "$options,ro,cache=loose" still /root
mount -o bind /root /root/run/jarvis/still
mount -t 9p -o "$options,cache=mmap" live /root/run/jarvis/live

until port=$(grep -lx channel /sys/class/virtio-ports/*/name 2>/dev/null); do
  sleep 0.05
done
port=${port%/name}
mkdir -p /dev/shm /dev/pts
mount -t devpts -o ptmxmode=666 devpts /dev/pts
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
exec 0<>"/dev/${port##*/}" 1>&0
for folder in proc sys dev; do
  mount -o rbind "/$folder" "/root/$folder"
done
exec chroot /root /run/jarvis/keeper --keep-sandbox
