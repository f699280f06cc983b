#include "verbs/diagnose/document.h"

#include "profiles/document.h"

ParspanDocument *parspan_diagnosis_document(const ParspanDiagnosis *diagnosis) {
  ParspanDocument *document = parspan_document_new(
      "parspan-diagnose-1", "record,name,file,line,function,share,time_ns,confidence,gain,advice");
  parspan_report_put_title(document, "Diagnosis of", diagnosis->report, false);
  parspan_put_verdict(document, "verdict", diagnosis->verdict);
  parspan_put_flag(document, "complete", diagnosis->report->complete);
  parspan_put_count(document, "threads", diagnosis->threads);
  parspan_put_count(document, "cores", diagnosis->cores);
  parspan_put_time(document, "elapsed_ns", diagnosis->elapsed_ns);
  parspan_put_time(document, "total_ns", parspan_whole(diagnosis->total_ns));
  parspan_diagnosis_put_findings(document, diagnosis);
  parspan_diagnosis_put_time(document, diagnosis);
  parspan_put_warnings(document, diagnosis->warnings);
  return document;
}
