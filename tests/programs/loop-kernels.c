/* Loops with one known limit each, and loops that cannot be varied.
 * Usage: loop-kernels ROUNDS NAME...   It prints a sum of each one's results. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

#define KERNEL __attribute__((noinline)) static void

enum {
  SMALL = 1 << 10,
  BIG = 1 << 23,
  ROW = 1 << 9,
  BLOCK = 1 << 16,
  NODES = 1 << 20
};

typedef struct Node {
  struct Node *next;
  long value;
  char rest[48];
} Node;

double *x, *y, *mapped;
double sum;
double scale = 1.000001;
volatile long length = SMALL; /* hidden from the compiler */
Node *nodes;

static double *fill(double *values, long count) {
  for (long i = 0; i < count; i++)
    values[i] = 1 + (double)(i * 2654435761U % 1021) / 1021;
  return values;
}

KERNEL streaming(double *restrict a, const double *restrict b, long n) {
#pragma omp simd
  for (long i = 0; i < n; i++)
    a[i] += b[i];
}

/* Any one entry fits the first-level cache, but its data is never there. */
KERNEL rows(double *restrict a, const double *restrict b, long n) {
#pragma omp simd
  for (long i = 0; i < n; i++)
    a[i] += b[i];
  sum += a[0];
}

/* Many sweeps over one block before the next. */
static void streaming_fixed(long sweeps) {
  for (long start = 0; start < BIG; start += BLOCK)
    for (long k = 0; k < sweeps; k++)
      streaming(x + start, y + start, length * (BLOCK / SMALL));
}

static void allocating(long n) {
  size_t size = n * sizeof *x;
  double *fresh = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  streaming(fresh, y, n);
  munmap(fresh, size);
}

KERNEL chasing(const Node *node, long n) {
  long total = 0;
  for (long i = 0; i < n; i++, node = node->next)
    total += node->value;
  sum += (double)total;
}

KERNEL division(double *restrict a, const double *restrict b, double by, long n) {
  for (long i = 0; i < n; i++)
    a[i] = (b[i] / by + 1) / by;
}

KERNEL division_fixed(double *restrict a, const double *restrict b, double by, long n) {
  double inverse = 1 / by;
  for (long i = 0; i < n; i++)
    a[i] = (b[i] * inverse + 1) * inverse;
}

KERNEL roots(double *restrict a, const double *restrict b, double from, long n) {
  for (long i = 0; i < n; i++)
    a[i] = sqrt(b[i] - from);
}

KERNEL reduction(const double *b, long n) {
  double value = 0;
  for (long i = 0; i < n; i++) // @reduction
    value = value * 0.5 + b[i];
  sum += value;
}

/* The same recurrence, as four chains. */
KERNEL reduction_fixed(const double *b, long n) {
  double p = 0, q = 0, r = 0, s = 0;
  for (long i = 0; i + 4 <= n; i += 4) {
    p = p * 0.0625 + b[i];
    q = q * 0.0625 + b[i + 1];
    r = r * 0.0625 + b[i + 2];
    s = s * 0.0625 + b[i + 3];
  }
  sum += ((p * 0.5 + q) * 0.5 + r) * 0.5 + s;
}

/* With more constants, a compiler keeps them on the stack, and their loads become a limit too. */
KERNEL dense(double *restrict a, const double *restrict b, long n) {
#pragma omp simd
  for (long i = 0; i < n; i++) {
    double t = b[i];
    double u = t * t;
    double p = ((t * 0.3 + 0.7) * u + t) * t + u;
    double q = ((u * 0.7 + 0.3) * t + u) * u + t;
    a[i] = ((p * t + q) * u + p) * ((q * t + p) * u + q) + (p * q + t) * (p * p + q * q);
  }
}

/* Its caller passes overlapping arrays. */
KERNEL carrying(double *a, const double *b, long n) {
  for (long i = 0; i < n; i++)
    a[i] = (b[i] * 0.5 + 1) * 0.7;
}

KERNEL tiny(double *restrict a, const double *restrict b, double by, long n) {
  for (long i = 0; i < n; i++)
    a[i] = b[i] * by * 0.7 / (b[i] + 1) / (b[i] + 2);
}

/* With fewer divisions, a busy sibling thread makes the branches nearly as slow as they are. */
KERNEL branching(double *restrict a, const double *restrict b, long n) {
  for (long i = 0; i < n; i++) {
    if (i & 16)
      a[i] = 3 / b[i] / scale + 5 / b[i] / scale + 7 / b[i] / scale;
    else if (i & 8)
      a[i + 1] = 2 / b[i] / scale + 9 / b[i] / scale;
  }
}

KERNEL calling(double *a, const double *b, long n) {
  for (long i = 0; i < n; i++)
    a[i] = sin(b[i]);
}

__attribute__((noinline)) static void draw(double *state) {
  *state = fmod(*state * 16807, 2147483647);
}

/* The callee's stores are not undone between replays. */
KERNEL drawing(double *a, long n) {
  static double state = 1;
  for (long i = 0; i < n; i++) {
    draw(&state);
    a[i] = state;
  }
}

KERNEL printing(const double *b, long n) {
  char text[32];
  for (long i = 0; i < n; i++)
    sum += snprintf(text, sizeof text, "%f", b[i]);
}

/* It prints once in its whole run. */
KERNEL reporting(double *restrict a, const double *restrict b, double by, long n, long rare) {
  for (long i = 0; i < n; i++) {
    a[i] = (b[i] / by + 1) / by / by;
    if (i == rare)
      printf("reporting %g\n", a[i]);
  }
}

/* Without its divisions it would leave at once, and write far outside its bins. */
KERNEL binning(double *bins, const double *b, long n) {
  for (long i = 0; i < n; i++) {
    double quotient = 1e18 * b[i] / (b[i] + 1e6) / (b[i] + 1e5) / (b[i] + 1e5);
    if (quotient > 1e3)
      break;
    bins[(long)quotient + 400] += 1;
  }
}

/* It leaves no register for the tape. */
KERNEL crowding(double *restrict a, const double *restrict b, long n) {
  for (long i = 0; i < n; i++) {
    double quotient = 3 / b[i] / (b[i] + 1) / (b[i] + 2) / (b[i] + 3);
    __asm__ volatile(
        ".irp r, rbx, rbp, r8, r9, r10, r11, r12, r13, r14, r15, rax, rcx, rdx, rsi, rdi;"
        "test %%\\r, %%\\r; .endr" ::
            : "cc");
    if (quotient < 1)
      a[i] = quotient;
  }
}

#ifdef __AVX2__
KERNEL gathering(const double *b, long n, int first) {
  __m128i indices = _mm_setr_epi32(first, first + 1000003, first + 2000029, first + 3000017);
  __m256d total = _mm256_setzero_pd();
  for (long i = 0; i < n; i++) {
    indices =
        _mm_and_si128(_mm_add_epi32(indices, _mm_set1_epi32(1299709)), _mm_set1_epi32(BIG - 1));
    total += _mm256_i32gather_pd(b, indices, sizeof *b);
  }
  sum += total[0] + total[3];
}
#endif

KERNEL atomic(long n) {
  static long counter;
  for (long i = 0; i < n; i++)
    __atomic_add_fetch(&counter, i, __ATOMIC_SEQ_CST);
  sum = (double)counter;
}

KERNEL converging(double limit) {
  double value = 1;
  while (value < limit)
    value = value * scale + 1;
  sum += value;
}

KERNEL sharing(double *restrict a, const double *restrict b, long n) {
  for (long i = 0; i < n; i++)
    a[i] += 1 / b[i];
}

/* Each index is stored through one register and loaded through another, so a variant that does
 * not compute it follows a wild one. */
KERNEL aliasing(long *written, const volatile long *read, const double *b, long n) {
  double total = 0;
  for (long i = 0; i < n; i++) {
    written[i] = (long)(b[i] + (double)i * 0x1p32);
    total += scale / b[read[i] - (i << 32)] / b[i] / scale / b[i] / scale;
  }
  sum += total;
}

/* Sattolo's shuffle makes one cycle of all the nodes. */
static void link_nodes(void) {
  nodes = calloc(NODES, sizeof *nodes);
  for (long i = 0; i < NODES; i++)
    nodes[i] = (Node){&nodes[i], i};
  for (long i = NODES - 1; i > 0; i--) {
    Node *other = &nodes[random() % i];
    Node *next = nodes[i].next;
    nodes[i].next = other->next;
    other->next = next;
  }
}

static void alias(long n) {
  static long indices[SMALL];
  long *volatile same = indices;
  memset(indices, 0x11, sizeof indices);
  aliasing(indices, same, y, n);
}

#define REPEAT(kernel, times, call)                                                                \
  for (long k = 0, count = strcmp(name, kernel) == 0 ? rounds * (times) : 0; k < count; k++)       \
  call

/* A round takes about 10 ms. */
static void run(const char *name, long rounds) {
  REPEAT("streaming", 2, streaming(x, y, length * (BIG / SMALL)));
  if (strcmp(name, "streaming_fixed") == 0)
    streaming_fixed(2 * rounds);
  REPEAT("rows", 20000, rows(x + k * 7919 * ROW % BIG, y + k * 7919 * ROW % BIG, length / 2));
  REPEAT("allocating", 4000, allocating(length));
  REPEAT("chasing", 1, chasing(&nodes[k], length * 100));
  REPEAT("division", 4000, division(x, y, scale, length));
  REPEAT("division_fixed", 4000, division_fixed(x, y, scale, length));
  REPEAT("roots", 3000, roots(x, y, scale - 1, length));
  REPEAT("negative", 1000, roots(x, y, scale + 0.01, length));
  REPEAT("reduction", 6000, reduction(y, length));
  REPEAT("reduction_fixed", 6000, reduction_fixed(y, length));
  REPEAT("dense", 8000, dense(x, y, length));
  REPEAT("carrying", 2000, carrying(x + length / SMALL, x, length - 1));
  REPEAT("tiny", 3000, tiny(x, y, scale * 1e-310, length));
  REPEAT("branching", 4000, branching(x, y, length - 1));
  REPEAT("brief", 400000, division(x, y, scale, length / 64));
  REPEAT("calling", 1000, calling(x, y, length));
  REPEAT("drawing", 200, drawing(x, length));
  REPEAT("printing", 50, printing(y, length));
  REPEAT("reporting", 2000, reporting(x, y, scale, length, k == 1 ? 5 : -1));
  REPEAT("binning", 2000, binning(x, y, length));
  REPEAT("crowding", 2000, crowding(x, y, length));
#ifdef __AVX2__
  REPEAT("gathering", 4000, gathering(y, length / 16, (int)(k * 7919 % BIG)));
#endif
  REPEAT("atomic", 3000, atomic(length));
  REPEAT("converging", 6000, converging((double)length));
  REPEAT("sharing", 8000, sharing(mapped, y, length));
  REPEAT("aliasing", 2000, alias(length));
}

static void prepare(const char *name) {
  long count = strstr(name, "streaming") || strstr("rows gathering", name) ? BIG : SMALL;
  x = fill(realloc(x, count * sizeof *x), count);
  y = fill(realloc(y, count * sizeof *y), count);
  if (strcmp(name, "chasing") == 0)
    link_nodes();
}

int main(int argc, char **argv) {
  mapped =
      mmap(NULL, SMALL * sizeof *mapped, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  for (int i = 2; i < argc; i++) {
    prepare(argv[i]);
    clock_t start = clock();
#pragma omp parallel num_threads(1)
    run(argv[i], atol(argv[1]));
    if (getenv("SHOW_TIME"))
      fprintf(stderr, "%f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
    printf("%s %.17g %.17g %.17g\n", argv[i], sum, x[SMALL / 2 + 24], mapped[7]);
  }
}
