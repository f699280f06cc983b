/* Parameters and settings as users type them, and their places in a command. */
#pragma once

#include "verbs/model/study.h"

/* The verb's arguments, with each list that the shell split at its spaces in one word again. */
GStrv parspan_arguments_mend(char **argv);
/* "n=8,16,32,64" */
gboolean parspan_study_parse_parameter(ParspanStudy *study, const char *text, GError **error);
/* The same, as it would be typed. */
char *parspan_parameter_describe(const ParspanParameter *parameter);
/* "n=400,m=500". A parameter that it leaves out has its greatest value. */
gboolean parspan_study_parse_setting(const ParspanStudy *study, const char *text,
                                     ParspanSetting *at, GError **error);
/* Fails unless the command's {NAME}s and the parameters are the same. */
gboolean parspan_study_check_command(const ParspanStudy *study, GError **error);
/* The command at a setting of the parameters' own values. */
GStrv parspan_study_command_at(const ParspanStudy *study, const ParspanSetting *at);
