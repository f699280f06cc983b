/* With -DIS_SERIAL, its main loop has no pragma. */
#include "burn.h"

int main(void) {
#pragma omp parallel
  burn(0.01);
#ifndef IS_SERIAL
#pragma omp parallel for
#endif
  for (int i = 0; i < 500; i++)
    burn(0.2);
}
