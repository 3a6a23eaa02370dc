/* Steps one thread of a stopped JVM, and writes its state at each new instruction to stdout.
 *
 * Usage: step THREAD DEPTH WAITING CODE_START CODE_END ROUNDS VDSO_START VDSO_END
 * DEPTH and WAITING are the addresses of those fields of workload.Ladder, which the thread climbs
 * ROUNDS times. The address of the JavaThread comes first, and then the records. A record has the 34
 * registers of a core, the depth, the bytes of stack, the JavaThread's start, and that stack. */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREAD = 28, LR = 30, SP = 31, PC = 32, DEPTH = 34, STACK_BYTES, WORDS };
enum { THREAD_BYTES = 2048, OWN_FRAME = 256, SLOTS = 1 << 20, MAX_STEPS = SLOTS / 2 };

static pid_t id;
static int memory;

static void resume(int request, uint64_t *registers) {
    long pending = 0;
    do {
        int status;
        if (ptrace(request, id, 0, pending) || waitpid(id, &status, __WALL) < 0)
            err(1, "cannot step");
        if (!WIFSTOPPED(status))
            errx(1, "the JVM ended");
        pending = status >> 16 ? 0 : WSTOPSIG(status);
    } while (pending != SIGTRAP);
    struct iovec set = {registers, DEPTH * sizeof *registers};
    if (ptrace(PTRACE_GETREGSET, id, NT_PRSTATUS, &set))
        err(1, "cannot read the registers");
}

static void fetch(void *bytes, uint64_t address, size_t length) {
    if (pread(memory, bytes, length, address) != (ssize_t)length)
        err(1, "cannot read %#lx", address);
}

static void store(const void *bytes, uint64_t address, size_t length) {
    if (pwrite(memory, bytes, length, address) != (ssize_t)length)
        err(1, "cannot write %#lx", address);
}

/* Runs a function that has just been called to its end. */
static void finish(uint64_t *registers) {
    uint64_t back = registers[LR];
    uint32_t original, breakpoint = 0xd4200000;
    fetch(&original, back, 4);
    store(&breakpoint, back, 4);
    resume(PTRACE_CONT, registers);
    store(&original, back, 4);
}

static void emit(uint64_t address, size_t length) {
    char bytes[length];
    fetch(bytes, address, length);
    fwrite(bytes, 1, length, stdout);
}

static int is_new(uint64_t pc) {
    static uint64_t seen[SLOTS];
    size_t slot = pc / 4 % SLOTS;
    while (seen[slot] && seen[slot] != pc)
        slot = (slot + 1) % SLOTS;
    int was_empty = !seen[slot];
    seen[slot] = pc;
    return was_empty;
}

int main(int count, char **arguments) {
    if (count != 9)
        errx(2, "usage: step THREAD DEPTH WAITING CODE_START CODE_END ROUNDS VDSO_START VDSO_END");
    uint64_t number[9], record[WORDS];
    for (int i = 1; i < count; i++)
        number[i] = strtoull(arguments[i], NULL, 0);
    id = number[1];
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", id);
    if (ptrace(PTRACE_SEIZE, id, 0, 0) || ptrace(PTRACE_INTERRUPT, id, 0, 0) ||
        waitpid(id, NULL, __WALL) < 0 || (memory = open(path, O_RDWR)) < 0)
        err(1, "cannot trace %d", id);

    resume(PTRACE_SINGLESTEP, record);
    uint64_t thread = record[THREAD], bottom = record[SP] + OWN_FRAME;
    store("", number[3], 1);
    fwrite(&thread, sizeof thread, 1, stdout);
    record[DEPTH] = 0;
    for (uint64_t steps = 0, rounds = 0; rounds < number[6]; steps++) {
        if (steps == MAX_STEPS)
            errx(1, "the thread is stuck in round %lu, at %#lx", rounds, record[PC]);
        resume(PTRACE_SINGLESTEP, record);
        /* The vDSO starts over if the clock ticks, which on a slow host it always does. */
        if (record[PC] >= number[7] && record[PC] < number[8])
            finish(record);
        uint64_t pc = record[PC], depth = record[DEPTH];
        fetch(&record[DEPTH], number[2], 4);
        rounds += depth && !record[DEPTH];
        /* The VM has far more instructions than the ladder, and they are much alike. */
        if (!((pc >= number[4] && pc < number[5]) || pc % 128 == 0) || !is_new(pc))
            continue;
        record[STACK_BYTES] = bottom - record[SP];
        fwrite(record, sizeof record, 1, stdout);
        emit(thread, THREAD_BYTES);
        emit(record[SP], record[STACK_BYTES]);
    }
    return fflush(stdout) != 0;
}
