// Runs a kernel warp by warp, with a fibre for each lane, and checks every memory access that it makes.
//
// The kernels are compiled with g++'s thread, bounds and alignment instrumentation, but not linked to the
// sanitisers: the hooks at the end of this file take their place.
#include <fenv.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#include <map>
#include <memory>
#include <vector>

#include "cuda.h"

extern char __start_shared_memory[], __stop_shared_memory[];
extern char __ehdr_start[] __attribute__((visibility("hidden"))), _end[] __attribute__((visibility("hidden")));
Dimension threadIdx, blockIdx, blockDim;
char* dynamic_shared;  // checked for its bounds only: each thread of a kernel that has it uses its own part

namespace {

constexpr int LANES = 32;
enum Stop { AT_BARRIER = 1, AT_SHUFFLE, FINISHED, FAULTED };

struct Word {  // the lanes that have touched four bytes of shared memory since the last barrier
  uint32_t barrier, readers, writers;
};

alignas(64) char stacks[LANES][1 << 16];
jmp_buf scheduler, fibres[LANES];
void (*kernel)(Slot*);
Slot slots[32];
double offered[2][LANES];
uint32_t barriers, rounds;
char fault[200];
std::vector<Word> words;
std::map<char*, size_t> allocations;

struct FlushToZero {  // while it lives
  fenv_t before;
  FlushToZero() {
    fegetenv(&before);
    fenv_t flushing = before;
#if defined(__x86_64__)
    flushing.__mxcsr |= 0x8040;
#elif defined(__aarch64__)
    flushing.__fpcr |= 1 << 24;
#endif
    fesetenv(&flushing);
  }
  ~FlushToZero() { fesetenv(&before); }
};

int lane() { return threadIdx.x % LANES; }

void yield(Stop why) {
  if (!_setjmp(fibres[lane()])) _longjmp(scheduler, why);
}

void describe(const char* what) {
  snprintf(fault, sizeof fault, "%s, in thread %u of block %u", what, threadIdx.x, blockIdx.x);
}

void fail(const char* what) {
  describe(what);
  yield(FAULTED);
}

void fibre() {
  for (;;) {
    yield(FINISHED);
    kernel(slots);
  }
}

void start_fibre() {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[lane()];
  context.uc_stack.ss_size = sizeof stacks[0];
  makecontext(&context, fibre, 0);
  if (!_setjmp(scheduler)) setcontext(&context);
}

int resume() {
  if (const int why = _setjmp(scheduler)) return why;
  _longjmp(fibres[lane()], 1);
}

// Each round takes every lane to its next barrier or shuffle, or to its end.
bool run_warp(unsigned first_thread, bool reverse) {
  for (barriers++;; rounds++) {
    int common = 0;
    for (int turn = 0; turn < LANES; turn++) {
      threadIdx.x = first_thread + (reverse ? LANES - 1 - turn : turn);
      const int why = resume();
      if (why == FAULTED) return false;
      if (common && why != common) return describe("the lanes diverge at a barrier or a shuffle"), false;
      common = why;
    }
    if (common == FINISHED) return true;
    if (common == AT_BARRIER) barriers++;
  }
}

void check_shared(char* address, size_t size, bool write) {
  const uint32_t me = 1u << lane();
  const size_t offset = address - __start_shared_memory;
  for (size_t i = offset / 4; i <= (offset + size - 1) / 4; i++) {
    Word& word = words.at(i);
    if (word.barrier != barriers) word = {barriers, 0, 0};
    if ((word.writers | (write ? word.readers : 0)) & ~me) fail("a race on shared memory");
    (write ? word.writers : word.readers) |= me;
  }
}

bool allocated(char* address, size_t size) {
  auto after = allocations.upper_bound(address);
  return after != allocations.begin() && (--after, address + size <= after->first + after->second);
}

inline void check(char* address, size_t size, bool write) {
  if (__start_shared_memory <= address && address < __stop_shared_memory) return check_shared(address, size, write);
  if (__ehdr_start <= address && address < _end) return;  // a lane's stack, or a constant
  if (!allocated(address, size)) fail("an access outside allocated memory");
}

}  // namespace

void __syncwarp() { yield(AT_BARRIER); }

double exchange(double value, int source_lane) {
  double* values = offered[rounds % 2];
  values[lane()] = value;
  yield(AT_SHUFFLE);
  return values[source_lane];
}

extern "C" {

// New memory, global or shared, holds NaNs and minus ones.
char* allocate(size_t size) {
  char* address = static_cast<char*>(aligned_alloc(256, size / 256 * 256 + 512));
  allocations[address] = size;
  return static_cast<char*>(memset(address, 0xff, size));
}

void release(char* address) {
  allocations.erase(address);
  free(address);
}

bool holds(char* address, size_t size) { return allocated(address, size); }

// Returns the first fault, or null.
const char* launch(void (*body)(Slot*), const Slot* arguments, int count, unsigned blocks, unsigned threads,
                   size_t dynamic_bytes, bool reverse) {
  const FlushToZero flushing;
  const std::unique_ptr<char, void (*)(char*)> dynamic(dynamic_shared = allocate(dynamic_bytes), release);
  const size_t shared_bytes = __stop_shared_memory - __start_shared_memory;
  words.resize(shared_bytes / 4 + 1);
  kernel = body;
  memcpy(slots, arguments, count * sizeof(Slot));
  blockDim.x = threads;
  for (threadIdx.x = 0; threadIdx.x < LANES; threadIdx.x++) start_fibre();
  for (unsigned turn = 0; turn < blocks; turn++) {
    blockIdx.x = reverse ? blocks - 1 - turn : turn;
    memset(__start_shared_memory, 0xff, shared_bytes);
    for (unsigned first = 0; first < threads; first += LANES)
      if (!run_warp(first, reverse)) return fault;
  }
  return nullptr;
}

#define ACCESS_HOOKS(size)                                               \
  void __tsan_read##size(char* address) { check(address, size, false); } \
  void __tsan_write##size(char* address) { check(address, size, true); }
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
void __tsan_read_range(char* address, size_t size) { check(address, size, false); }
void __tsan_write_range(char* address, size_t size) { check(address, size, true); }
void __tsan_init() {}
void __ubsan_handle_out_of_bounds(void*, void*) { fail("an index out of bounds"); }
void __ubsan_handle_type_mismatch_v1(void*, void*) { fail("a misaligned access"); }
}
