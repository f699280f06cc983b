#include "verbs/advise/document.h"

#include "profiles/document.h"

ParspanDocument *parspan_advice_document(const ParspanAdvice *advice) {
  const ParspanReport *report = advice->report;
  ParspanDocument *document = parspan_document_new(
      "parspan-advise-1",
      "record,kind,target,function,file,line,factor,span_ns,parallelism,speedup,text");
  const char *lead = parspan_words(document, "Advice for %u core%s on", advice->cores,
                                   parspan_plural(advice->cores));
  parspan_report_put_title(document, lead, report, true);
  parspan_put_verdict(document, "verdict", advice->verdict);
  parspan_put_count(document, "cores", advice->cores);
  parspan_put_ratio(document, "goal", advice->goal);
  parspan_put_flag(document, "reached", advice->is_reached);
  parspan_put_ratio(document, "parallelism", parspan_ratio(report->work_ns, report->span_ns));
  parspan_put_text(document, "basis", parspan_basis_name(report->basis));
  parspan_put_time(document, "time_ns", advice->time_ns);
  parspan_put_ratio(document, "speedup", advice->speedup);
  parspan_advice_put_steps(document, advice);
  parspan_put_warnings(document, advice->warnings);
  return document;
}
