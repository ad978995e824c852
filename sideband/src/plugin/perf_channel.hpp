// The perf plugin: what each record does to a session, and when a switch takes effect.
#pragma once

#include "plugin/perf_mapper.hpp"
#include "plugin/perf_records.hpp"

namespace ptsb::plugin {

class PerfChannel : public Channel {
 public:
  PerfChannel(Session& session, const pt_sb_pevent_config& config);

  Session& session() { return session_; }
  PerfRecords& records() { return records_; }
  PerfMapper& mapper() { return mapper_; }

  int fetch(std::uint64_t& tsc) override;
  int print(FILE* stream, std::uint32_t flags) override;
  int apply(pt_image** image, const pt_event& event) override;
  int apply_deferred(pt_image** image, const pt_event& event) override;
  [[nodiscard]] bool has_deferred_work() const override { return pending_.context != nullptr; }

 private:
  struct Switch {
    std::shared_ptr<Context> context;
    Task task;
    std::uint64_t record_offset = 0;
  };

  // These give zero, or the warning or error to report.
  int take(const model::Change& change, pt_image** image);
  int take_switch(const model::Switched& switched, bool primary);
  int carry_out_switch(pt_image** image);

  void defer_switch(Task task);
  // Negative if the notifier wants the channel to end.
  int report(int problem, std::uint64_t offset);

  Session& session_;
  PerfRecords records_;
  PerfMapper mapper_;
  std::uint64_t kernel_start_;
  std::optional<std::uint64_t> events_missed_;  // by the time of its first fetch
  std::weak_ptr<Context> current_;
  Switch pending_;  // deferred; none if its context is null
};

// Our copy of the caller's config, or nothing if it is null or older than any known layout.
std::optional<pt_sb_pevent_config> read_config(const pt_sb_pevent_config* config);
// False if the config has a sysroot, and this system cannot keep names inside one.
bool can_use_sysroot(const pt_sb_pevent_config& config);

}  // namespace ptsb::plugin
