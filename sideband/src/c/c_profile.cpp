// The C functions that make a profile and hand out its rows.
#include <deque>

#include "c/c_values.hpp"
#include "sideband/function_names.hpp"
#include "sideband/profile.hpp"

struct ptsb_rows {
  std::vector<ptsb_row> all;
};

struct ptsb_profile {
  explicit ptsb_profile(ptsb::Profile made) : profile_(std::move(made)) {
    ptsb_rows& rows = add_rows(profile_.rows);
    // Both lists are in the same order.
    auto row = rows.all.begin();
    for (const ptsb::FunctionProfile& function : profile_.functions) {
      while (row->function != function.row.function || row->binary != function.row.binary) ++row;
      row->callers = &add_rows(function.callers);
      row->callees = &add_rows(function.callees);
      row->slowest = &add_calls(*row, function.slowest);
      if (function.median) row->median = &add_calls(*row, {&*function.median, 1});
    }
  }

  [[nodiscard]] ptsb_profile_summary summary() const {
    return {.rows = &lists_.front(),
            .all = cost_of(profile_.all),
            .time_in_gaps = profile_.time_in_gaps,
            .resolution = profile_.clock.resolution,
            .tells_off_cpu = ptsb::c::flag_if(profile_.clock.tells_off_cpu, 1)};
  }

 private:
  static ptsb_cost cost_of(const ptsb::Cost& cost) {
    return {cost.instructions, cost.uncertain,   cost.time,
            cost.cycles,       cost.kernel_time, cost.off_cpu_time};
  }
  const char* kept(std::string_view comm) { return comms_.emplace(comm).first->c_str(); }

  ptsb_rows& add_rows(std::span<const ptsb::ProfileRow> rows) {
    ptsb_rows& list = lists_.emplace_back();
    for (const ptsb::ProfileRow& row : rows) {
      list.all.push_back({.function = row.function.c_str(),
                          .binary = row.binary.c_str(),
                          .file = row.file.c_str(),
                          .comm = kept(row.thread.comm),
                          .line = row.line,
                          .tid = ptsb::raw(row.thread.tid),
                          .calls = row.calls,
                          .unsure_calls = row.unsure_calls,
                          .self = cost_of(row.self),
                          .total = cost_of(row.total),
                          .timed_calls = row.durations.count(),
                          .p50 = row.durations.percentile(50).value_or(0),
                          .p99 = row.durations.percentile(99).value_or(0),
                          .max = row.durations.percentile(100).value_or(0)});
    }
    return list;
  }

  ptsb_rows& add_calls(const ptsb_row& function, std::span<const ptsb::ProfiledCall> calls) {
    ptsb_rows& list = lists_.emplace_back();
    for (const ptsb::ProfiledCall& call : calls) {
      const std::uint64_t duration = call.has_ended ? call.cost.duration() : 0;
      list.all.push_back({.function = function.function,
                          .binary = function.binary,
                          .file = function.file,
                          .comm = kept(call.thread.comm),
                          .tid = ptsb::raw(call.thread.tid),
                          .calls = 1,
                          .total = cost_of(call.cost),
                          .timed_calls = ptsb::c::flag_if(call.has_ended, 1),
                          .p50 = duration,
                          .p99 = duration,
                          .max = duration,
                          .callees = &add_rows(call.functions),
                          .begin = ptsb::raw(call.begin),
                          .end = ptsb::raw(call.end)});
    }
    return list;
  }

  ptsb::Profile profile_;
  std::deque<ptsb_rows> lists_;
  std::unordered_set<std::string> comms_;  // the recording may be freed first
};

int ptsb_profile_alloc(ptsb_profile** profile, const ptsb_recording* recording,
                       const ptsb_profile_options* options, ptsb_completeness* completeness) {
  using namespace ptsb::c;
  const ptsb_profile_options given = ptsb::plugin::read_gated(options);
  if (profile == nullptr || recording == nullptr || given.by > ptsb_by_thread ||
      (completeness != nullptr && !is_fillable(completeness)))
    return bad_argument();
  return worded([&] {
    ptsb::ProfileOptions ours{.flow = options_of(given.flow),
                              .by = static_cast<ptsb::ProfileOptions::By>(given.by),
                              .full_names = (given.flags & ptsb_full_names) != 0,
                              .inlined = (given.flags & ptsb_inlined_rows) != 0,
                              .slowest = given.slowest,
                              .finished = reports_to(completeness)};
    if (given.function != nullptr) {
      ours.focus = [pattern = ptsb::FunctionPattern(given.function)](const ptsb::Function& one) {
        return pattern.matches(one.name);
      };
    }
    *profile = new ptsb_profile(ptsb::profile(recording->recording, recording->symbols, ours));
    return 0;
  });
}

int ptsb_profile_summarize(const ptsb_profile* profile, ptsb_profile_summary* summary) {
  if (profile == nullptr || !ptsb::c::is_fillable(summary)) return ptsb::c::bad_argument();
  return ptsb::plugin::write_gated(summary, profile->summary());
}

int ptsb_rows_get(const ptsb_rows* rows, size_t index, ptsb_row* row) {
  if (!ptsb::c::is_fillable(row)) return ptsb::c::bad_argument();
  if (rows == nullptr || index >= rows->all.size()) return -pte_eos;
  return ptsb::plugin::write_gated(row, rows->all[index]);
}

void ptsb_profile_free(ptsb_profile* profile) { delete profile; }
