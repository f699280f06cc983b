/* A loop calls cbrt(), but the library that has it also appends a byte to the file "calls". */
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#ifdef LIBRARY
double cbrt(double value) {
  int fd = open("calls", O_WRONLY | O_APPEND | O_CREAT, 0600);
  value += (double)write(fd, "x", 1);
  close(fd);
  return value;
}
#else
int main(void) {
  double sum = 0;
#pragma omp parallel num_threads(1)
  for (int i = 0; i < 30000; i++)
    sum += cbrt(i);
  return sum < 0;
}
#endif
