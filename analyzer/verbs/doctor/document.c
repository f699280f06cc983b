#include "verbs/doctor/doctor.h"

ParspanDocument *parspan_doctor_document(const GArray *checks) {
  static const char *const healths[] = {"ok", "limited", "broken"};
  ParspanDocument *document = parspan_document_new("parspan-doctor-1", "name,status,detail,remedy");
  parspan_put_warnings(document, NULL);
  ParspanItem *list = parspan_put_list(document, "checks", .heading = "");
  for (guint i = 0; i < checks->len; i++) {
    const ParspanCheck *check = &g_array_index(checks, ParspanCheck, i);
    ParspanItem *row = parspan_put_object(list, NULL, .record = "check");
    parspan_put_text(row, "name", check->name, .heading = "check");
    parspan_put_text(row, "status", healths[check->health], .heading = "status",
                     .is_bold = check->health != PARSPAN_HEALTH_OK);
    parspan_put_text(row, "detail", check->detail, .heading = "detail", .remark = check->remedy);
    parspan_put_text(row, "remedy", check->remedy);
  }
  return document;
}
