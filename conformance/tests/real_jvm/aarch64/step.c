/* Steps one thread of a stopped JVM, and writes its state at each new instruction to stdout.
 *
 * Usage: step THREAD DEPTH WAITING CODE_START CODE_END ROUNDS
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

enum { THREAD = 28, SP = 31, PC = 32, DEPTH = 34, STACK_BYTES, WORDS };
enum { THREAD_BYTES = 2048, OWN_FRAME = 256, SLOTS = 1 << 20, MAX_STEPS = SLOTS / 2 };

static pid_t id;
static int memory;

static void step(uint64_t *registers) {
    long pending = 0;
    do {
        int status;
        if (ptrace(PTRACE_SINGLESTEP, id, 0, pending) || waitpid(id, &status, __WALL) < 0)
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
    if (count != 7)
        errx(2, "usage: step THREAD DEPTH WAITING CODE_START CODE_END ROUNDS");
    uint64_t number[7], record[WORDS];
    for (int i = 1; i < count; i++)
        number[i] = strtoull(arguments[i], NULL, 0);
    id = number[1];
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", id);
    if (ptrace(PTRACE_SEIZE, id, 0, 0) || ptrace(PTRACE_INTERRUPT, id, 0, 0) ||
        waitpid(id, NULL, __WALL) < 0 || (memory = open(path, O_RDWR)) < 0)
        err(1, "cannot trace %d", id);

    step(record);
    uint64_t thread = record[THREAD], bottom = record[SP] + OWN_FRAME;
    if (pwrite(memory, "", 1, number[3]) != 1)
        err(1, "cannot end the wait");
    fwrite(&thread, sizeof thread, 1, stdout);
    record[DEPTH] = 0;
    for (uint64_t steps = 0, rounds = 0; rounds < number[6]; steps++) {
        if (steps == MAX_STEPS)
            errx(1, "the thread is stuck in round %lu, at %#lx", rounds, record[PC]);
        step(record);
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
