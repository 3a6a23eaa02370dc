# shellcheck shell=bash
# The moments at which the guest takes cores. Each scene is a function that starts a JVM and leaves
# its core, and what the JVM said of itself, in the current folder.
# Usage: take CONFIGURATION SCENE

# These are the flags and the sizes of `support/jvm.rs`, `support/capture.rs` and `ladder.rs`.
COMMON='-XX:+UnlockExperimentalVMOptions -XX:+UnlockDiagnosticVMOptions -XX:+UseZGC -Xmx128m -Xbatch
    -XX:-UseDynamicNumberOfCompilerThreads -XX:-ZProactive -XX:+StartAttachListener
    -XX:CompressedClassSpaceSize=16m -XX:ReservedCodeCacheSize=16m -XX:ErrorFile=hs_err.log
    --add-opens=java.base/java.nio=ALL-UNNAMED --add-opens=java.base/jdk.internal.misc=ALL-UNNAMED'
# shellcheck disable=SC2016 # It is part of a class's name.
LADDER='-Xmx32m -Djdk.virtualThreadScheduler.parallelism=1 -XX:CompileCommand=quiet
    -XX:CompileCommand=exclude,workload.Ladder$Interpreted::rung
    -XX:CompileCommand=dontinline,workload.Ladder*::rung
    -XX:CompileCommand=dontinline,workload.Ladder*::apart workload.Ladder'
NODES=40000
# Enough for the rare rounds too, in which the ladder throws an exception.
ROUNDS=16

ulimit -c unlimited

start() {
    mkfifo /tmp/input /tmp/output
    # shellcheck disable=SC2086 # These are lists.
    "$java" $COMMON $flags -cp /job/classes $1 </tmp/input >/tmp/output 2>stderr &
    pid=$!
    exec 3>/tmp/input 4</tmp/output
    rm /tmp/input /tmp/output
    await ready
    # There is one processor, and this script must get it as soon as the JVM has said something.
    renice -20 -p $$
}

# Reads the JVM's output up to a line that holds this text.
await() {
    while read -r -t 900 line <&4; do
        case $line in *"$1"*) return ;; esac
    done
    echo "error: the JVM did not say \"$1\": $(cat stderr)"
    kill -KILL "$pid"
    exit 1
}

perform() {
    for command; do
        echo "$command" >&3
        await "done"
    done
}

# Waits until every thread has been asleep three times running.
rest() {
    quiet=0
    while [ $quiet -lt 3 ]; do
        quiet=$((quiet + 1))
        if grep -qv ') S ' "/proc/$pid/task/"*/stat; then quiet=0; fi
    done
}

jcmd() {
    jattach "$pid" jcmd "$1"
}

carriers() {
    grep -l ForkJoi "/proc/$pid/task/"*/comm
}

# Lets the JVM describe itself, and has the kernel write its core. A carrier of virtual threads ends
# after 30 idle seconds and takes its objects along, so if one does meanwhile, this starts over.
# Usage: testify [FIRST_COMMAND...]
testify() {
    before=unknown
    until [ "$(carriers)" = "$before" ]; do
        before=$(carriers)
        rest
        "$@"
        jcmd 'GC.class_histogram -all' >histo
        jcmd Thread.print >threads
        rest
    done
    abort
}

abort() {
    kill -ABRT "$pid"
    wait "$pid"
}

snapshot() {
    rm -f "$1"
    /job/zgc-agent snapshot "$pid" -o "$1" >>stderr 2>&1
}

# Takes snapshots just after some pauses of three collections. The sixth relocation of generational
# ZGC is one of the old generation.
watch_collections() {
    marks=0 relocations=0
    echo collect >&3
    while read -r -t 900 line <&4 && [ "$line" != "done" ]; do
        case $line in
        *'Pause Mark Start'*) moment=marking-$((marks += 1)) ;;
        *'Pause Relocate Start'*) moment=relocating-$((relocations += 1)) ;;
        *) continue ;;
        esac
        case $moment in marking-2 | relocating-[126])
            sleep 0.02
            kill -STOP "$pid"
            snapshot "$moment"
            kill -CONT "$pid"
            ;;
        esac
    done
    rest
    jcmd 'GC.class_histogram -all' >histo-collected
}

# The snapshot at rest comes before the histogram, which heals the pointers.
scene_workload() {
    start "-Xlog:gc+phases workload.Main $NODES"
    watch_collections
    perform rebuild settle
    testify snapshot settled
    /job/zgc-agent histo settled >histo-in-guest 2>>stderr
}

scene_stacks() {
    start "${1-} workload.Stacks"
    perform collect stir
    testify
}

scene_stacks_interpreted() {
    scene_stacks -Xint
}

scene_exhausted() {
    start '-XX:+CrashOnOutOfMemoryError workload.Main 10'
    echo exhaust >&3
    wait "$pid"
}

# Usage: watch_climber NUMBER...
watch_climber() {
    for number; do
        snapshot "climbing-$number"
        sleep 0.2
    done
}

fall() {
    echo fall >&3
    wait "$pid"
}

scene_ladder() {
    start "$LADDER"
    perform climb
    watch_climber 1 2 3 4 5 6
    fall
}

# While it yields, the emulator is mostly freezing or thawing it, and its frames are in transit.
scene_ladder_virtual() {
    start "$LADDER"
    perform climb-virtually
    watch_climber 1 2 3
    perform stay-mounted
    watch_climber 4 5 6
    fall
}

# The address of a static field of the ladder.
static_field() {
    mirror=$(awk '$1 == "mirror" { print $2 }' ladder)
    echo $((mirror + $(awk -v name="$1" '$3 == name { print $1 }' ladder)))
}

# Leaves one core of the ladder, and in `steps` its thread at each instruction.
scene_stepping() {
    start "$LADDER"
    perform climb wait
    kill -STOP "$pid"
    snapshot core
    /job/zgc-agent class core workload.Ladder >ladder 2>>stderr
    thread=$(grep -l climber "/proc/$pid/task/"*/comm | cut -d/ -f5)
    code=$(awk -F'[- ]' '$3 ~ /^rwx/ { if (!low) low = $1; high = $2 }
        END { print "0x" low, "0x" high }' "/proc/$pid/maps")
    vdso=$(awk -F'[- ]' '/\[vdso]/ { print "0x" $1, "0x" $2 }' "/proc/$pid/maps")
    # shellcheck disable=SC2086 # Each is two numbers. Without a core, the host says that this failed.
    /job/step "$thread" "$(static_field depth)" "$(static_field waiting)" $code "$ROUNDS" $vdso \
        >steps || rm core
    kill -KILL "$pid"
    wait "$pid"
}

take() {
    java=$(cat /host-path)/usr/lib/jvm/java-${1:3:2}-openjdk-arm64/bin/java
    flags=
    case $1 in jdk21z*) flags=-XX:+ZGenerational ;; esac
    case $1 in *_signed) flags="$flags -XX:UseBranchProtection=pac-ret" ;; esac
    mkdir /job/out
    cd /job/out && "scene_$2"
}
