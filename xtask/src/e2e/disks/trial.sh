# Runs one command under a hardship, and then writes to `harm` whatever is no longer as it must be.
hardship=$1 before=$2 line=$3 results=$4 tools=$5
PATH=$tools:/usr/bin:/bin:/usr/sbin
jarvis() { PATH=$tools /usr/bin/timeout --preserve-status "${limit:-120}" jarvis --yes --json "$@"; }

cp -a "$HOME" "$results/home" && mount -t tmpfs -o size=16m home "$HOME" && cp -a "$results/home/." "$HOME" || exit 99
cd "$HOME/shop" && eval "$before" >"$results/before" 2>&1 || { cat "$results/before" >&2; exit 98; }
find "$HOME" -type f -size +0 -not -path '*/state/*' -not -path '*/.git/*' >"$results/filled"
case $hardship in
none) ;;
read-only) mount --bind "$HOME" "$HOME" && mount -o remount,bind,ro "$HOME" && cd "$PWD" || exit 99 ;;
*) mount -o "remount,size=$(($(df -k --output=used "$HOME" | tail -1) + hardship))k" "$HOME" || exit 99 ;;
esac

case $line in serve*) limit=4 ;; esac
eval "jarvis $line"
code=$? limit=
mount -o remount,bind,rw "$HOME" && mount -o remount,size=16m "$HOME"

exec >"$results/harm" 2>&1
while read -r file; do [ -s "$file" ] || [ ! -e "$file" ] || echo "$file is empty"; done <"$results/filled"
for check in resume "remember afterwards 'All is well.' --new --scope core" lint "task show 1" "wave list" "queue list --all" log; do
    eval "jarvis $check" >"$results/said" 2>&1 || { echo "afterwards, \`$check\` fails:"; cat "$results/said"; }
done
git -C "$HOME/.jarvis" status --porcelain
for repository in .jarvis shop; do git -C "$HOME/$repository" fsck --no-dangling --no-progress; done
exit $code
