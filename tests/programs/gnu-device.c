/* A plug-in for libgomp 12 with one device, which shares the host's memory and code. It prints the
 * file that each region comes from. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <stdio.h>

enum {
  SHARED_MEMORY = 1,
  NATIVE_CODE = 2,
  OPENMP = 4,
  NVIDIA = 5,
};

#define ANSWER(name, value)                                                                        \
  long GOMP_OFFLOAD_##name(void) {                                                                 \
    return (long)(value);                                                                          \
  }

ANSWER(version, 1)
ANSWER(get_name, "mock")
ANSWER(get_caps, SHARED_MEMORY | NATIVE_CODE | OPENMP)
ANSWER(get_type, NVIDIA)
ANSWER(get_num_devices, 1)
ANSWER(init_device, 1)
ANSWER(fini_device, 1)
ANSWER(load_image, 0)
ANSWER(unload_image, 1)
ANSWER(alloc, 0)
ANSWER(free, 1)
ANSWER(dev2host, 1)
ANSWER(host2dev, 1)
ANSWER(dev2dev, 1)

void GOMP_OFFLOAD_run(int device, void (*body)(void *), void *addresses, void **arguments) {
  Dl_info found;
  dladdr((void *)body, &found);
  printf("the device runs code of %s\n", found.dli_fname);
  body(addresses);
}
