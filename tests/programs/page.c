/* A serial stage and then tasks, with markup wherever a user's text can be. */
#include "burn.h"

#include <parspan.h>

static volatile double sink;

__attribute__((noinline)) static void load(void) {
  for (long i = 0; i < 40000000; i++)
    sink += 1; /* </script><blink>source</blink> &amp; */
}

int main(void) {
  PARSPAN_BEGIN("</script><blink>region</blink>");
  load();
  PARSPAN_END("</script><blink>region</blink>");
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 32; i++) {
#pragma omp task // @task
    burn(i ? 20 : 50);
  }
  return 0;
}
