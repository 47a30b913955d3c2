// page.h: the status page, with /metrics and /health, as the option `api` asks. For the pipeline's own thread.
#pragma once

#include "pipeline/graph.h"
#include "spool/spool.h"

typedef struct Page Page;

Page *page_new(Spool *spool);
void page_free(Page *page);

// Shows a graph, which it borrows until page_hide(), and `config` as monitor.h describes that. The server starts, moves
// or stops to suit it. If it cannot listen, the log says so.
void page_show(Page *page, const Graph *graph, Value config);
void page_hide(Page *page, bool is_stopping); // the server goes on, without charts

const char *page_link(const Page *page, Arena *arena); // with its key; NULL if there is no page
