/* The code of an ELF file, which needs neither symbols nor debug information. */
#pragma once

#include "code/text.h"

typedef struct ParspanModuleText ParspanModuleText;

/* The file is read as it is needed, and only while it has this inode and time. */
ParspanModuleText *parspan_module_text_new(const char *path, uint64_t inode, uint64_t modified_s);
void parspan_module_text_free(ParspanModuleText *module);

const ParspanText *parspan_module_text(const ParspanModuleText *module);
bool parspan_module_text_uses_openmp(const ParspanModuleText *module);
/* The symbol of the variable that has `address`, or NULL. The caller frees it. */
char *parspan_module_text_name_data(const ParspanModuleText *module, uint64_t address);
