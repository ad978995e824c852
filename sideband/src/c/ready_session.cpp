#include "c/ready_session.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "place/placements.hpp"
#include "plugin/boundary.hpp"
#include "plugin/place.hpp"
#include "ptsb-session.h"
#include "recording/parts.hpp"
#include "walk/code_view.hpp"

namespace ptsb::c {
namespace {

std::string name_of(const Recording& recording) {
  const auto& reader = recording.parts().reader;
  return reader ? reader->name() : "memory";
}

// A plugin that returns an error is removed in silence. The session gives its caller -pte_nomem for
// an exception, and tries again at the next event.
int unless_out_of_memory(int status) {
  if (status == -pte_nomem) throw std::bad_alloc();
  return status;
}

// Prints the records, and warns of those that tell of losses.
class Narrator {
 public:
  Narrator(const Recording& recording, std::uint32_t buffer,
           std::shared_ptr<const report::BareRecords> records)
      : name_(name_of(recording)),
        buffer_(recording.buffers()[buffer]),
        records_(std::move(records)) {}

  int fetch(std::uint64_t& tsc) {
    entry_ = nullptr;
    if (next_ == records_->entries().size()) return -pte_eos;
    entry_ = &records_->entries()[next_++];
    const Bytes bytes = records_->bytes(*entry_);
    const int size =
        pev_read(&record_, bytes.data(), bytes.data() + bytes.size(), &records_->config());
    tsc = record_.sample.tsc;
    return std::min(size, 0);
  }

  int print(FILE* stream, std::uint32_t flags) {
    return unless_out_of_memory(
        ptsb_print_record(stream, flags, &record_, name_.c_str(), entry_->offset));
  }

  int apply(pt_sb_session* session, pt_image**, const pt_event& event) {
    if (entry_ == nullptr || record_.sample.tsc > event.tsc) return 0;
    const bool truncated = record_.type == PERF_RECORD_AUX && entry_->is_beside(buffer_) &&
                           (record_.record.aux->flags & PERF_AUX_FLAG_TRUNCATED) != 0;
    if (!truncated && record_.type != PERF_RECORD_LOST) return 0;
    return ptsb_session_report(session, truncated ? ptse_trace_lost : ptse_lost, name_.c_str(),
                               entry_->offset);
  }

 private:
  std::string name_;
  TraceBuffer buffer_;
  std::shared_ptr<const report::BareRecords> records_;
  std::size_t next_ = 0;
  const report::BareRecords::Entry* entry_ = nullptr;
  pev_event record_{};
};

// Switches images and tasks where reconstruction would.
class Follower {
 public:
  Follower(const Recording& recording, std::uint32_t buffer)
      : recording_(recording), placements_(recording, buffer) {}

  // It has no records, but a plugin needs one to be started.
  int fetch(std::uint64_t& tsc) {
    tsc = 0;
    past_own_record_ = std::exchange(started_, true);
    return past_own_record_ ? -pte_eos : 0;
  }
  static int print(FILE*, std::uint32_t) { return 0; }

  int apply(pt_sb_session* session, pt_image** image, const pt_event& event) {
    if (image == nullptr || !past_own_record_) return 0;
    const std::optional<flow::Placement> placement = place(session, event);
    if (!placement) return 0;
    const int status = unless_out_of_memory(enter(session, image, *placement));
    return status < 0 ? ptsb_session_report(session, status, name_of(recording_).c_str(), 0) : 0;
  }

 private:
  using Ranges = std::vector<code::Located>;

  struct Shown {
    const pt_sb_context* context = nullptr;  // only to compare
    const flow::CodeView* view = nullptr;
    Ranges ranges;
  };

  // An event that ends a stretch of trace belongs to that stretch, so it changes nothing.
  std::optional<flow::Placement> place(pt_sb_session* session, const pt_event& event) {
    if (event.type == ptev_disabled || event.type == ptev_async_disabled) return {};
    std::optional<Address> address;
    if (const auto known = plugin::address_of(event)) address = Address{*known};
    if (!address && event.type != ptev_paging) return {};
    in_kernel_trace_ |= address && flow::is_kernel(*address);
    // A tick names a branch that has been taken, not a place where a segment starts.
    if (event.type == ptev_tick) address.reset();
    if (std::uint64_t offset = 0; ptsb_session_trace_offset(session, &offset) == 0) {
      return placements_.at(offset, address);
    }
    const auto& clock = recording_.parts().config.time;
    const Time time = clock && event.has_tsc != 0 ? clock->to_time(Tsc{event.tsc}) : Time{};
    // From 2.1 on, libipt repeats the enable at each PSB, as a status update.
    const bool enables = event.type == ptev_enabled && event.status_update == 0;
    flow::Placement placement = placements_.next(time, address, enables);
    // System calls make no events, so their order no longer says where the decoder is.
    if (in_kernel_trace_) placement.doubt = Doubt::thread;
    return placement;
  }

  int enter(pt_sb_session* session, pt_image** image, const flow::Placement& placement) {
    const Thread& thread = placement.thread;
    if (shown_.size() > most_processes) drop_contexts(session);
    const Pid pid = placement.code != nullptr ? placement.code->pid() : thread.pid;
    pt_sb_context* context = nullptr;
    unless_out_of_memory(pt_sb_find_context_by_pid(&context, session, raw(pid)));
    if (context == nullptr) {
      shown_.erase(pid);  // a new context may get the address of the one that was removed
      unless_out_of_memory(pt_sb_get_context_by_pid(&context, session, raw(pid)));
    }
    Shown& shown = shown_[pid];
    if (shown.context != context) shown = {context};
    try {
      if (shown.view != placement.code) show(session, *context, shown, placement.code);
    } catch (...) {
      pt_sb_remove_context(session, context);  // it has some of each view's code
      throw;
    }
    if (context != current_) {
      if (const int status = pt_sb_ctx_switch_to(image, session, context); status < 0)
        return status;
      current_ = context;
    }
    const std::string comm(thread.comm);
    const std::string doubt(placement.doubt != Doubt::none ? name(placement.doubt) : "");
    const ptsb_task task{sizeof task, raw(thread.pid), raw(thread.tid), comm.c_str(),
                         doubt.empty() ? nullptr : doubt.c_str()};
    return ptsb_session_set_task(session, &task);
  }

  // Changes only the ranges that differ.
  void show(pt_sb_session* session, pt_sb_context& context, Shown& shown,
            const flow::CodeView* view) {
    Ranges wanted;
    if (view != nullptr)
      placements_.for_each_range(*view, [&](auto& range) { wanted.push_back(range); });
    const auto before = [](const code::Located& one, const code::Located& other) {
      return std::tie(one.begin, one.end, one.file, one.offset, one.missing) <
             std::tie(other.begin, other.end, other.file, other.offset, other.missing);
    };
    for (const code::Located& range : shown.ranges) {
      if (std::ranges::binary_search(wanted, range, before)) continue;
      map(session, context, {sizeof(ptsb_mapping), raw(range.begin), raw(range.end)});
    }
    for (const code::Located& range : wanted) {
      if (std::ranges::binary_search(shown.ranges, range, before)) continue;
      const CodeFile* file = range.file;
      const char* recorded = (file != nullptr ? file->name : range.missing->file).c_str();
      map(session, context,
          {sizeof(ptsb_mapping), raw(range.begin), raw(range.end), range.offset, recorded,
           file != nullptr ? file->path.c_str() : nullptr});
      // Recordings map the kernel even where it is not traced, and whole pages of short files.
      if (file == nullptr && !flow::is_kernel(range.begin) &&
          range.missing->cause != GapCause::no_code_in_file) {
        ptsb_session_report(session, ptse_section_lost, recorded, 0);
      }
    }
    shown.view = view;
    shown.ranges = std::move(wanted);
  }

  static void map(pt_sb_session* session, pt_sb_context& context, const ptsb_mapping& mapping) {
    if (const int status = unless_out_of_memory(ptsb_context_map(&context, &mapping)); status < 0) {
      ptsb_session_report(session, status, plugin::or_empty(mapping.name), 0);
    }
  }

  // Any of them can be made again.
  void drop_contexts(pt_sb_session* session) {
    for (const auto& [pid, shown] : shown_) {
      pt_sb_context* context = nullptr;
      pt_sb_find_context_by_pid(&context, session, raw(pid));
      pt_sb_remove_context(session, context);
    }
    shown_.clear();
  }

  static constexpr std::size_t most_processes = 1024;

  Recording recording_;
  flow::Placements placements_;
  std::map<Pid, Shown> shown_;
  const pt_sb_context* current_ = nullptr;
  bool started_ = false, past_own_record_ = false, in_kernel_trace_ = false;
};

template <class Plugin>
int add_plugin(pt_sb_session& session, std::unique_ptr<Plugin> owned, bool primary) {
  pt_sb_decoder_config config{.size = sizeof config, .priv = owned.get(), .primary = primary};
  config.fetch = [](pt_sb_session*, std::uint64_t* tsc, void* self) {
    return static_cast<Plugin*>(self)->fetch(*tsc);
  };
  config.print = [](pt_sb_session*, FILE* stream, std::uint32_t flags, void* self) {
    return static_cast<Plugin*>(self)->print(stream, flags);
  };
  config.apply = [](pt_sb_session* owner, pt_image** image, const pt_event* event, void* self) {
    return static_cast<Plugin*>(self)->apply(owner, image, *event);
  };
  config.dtor = [](void* self) { delete static_cast<Plugin*>(self); };
  const int status = pt_sb_alloc_decoder(&session, &config);
  if (status == 0) std::ignore = owned.release();
  return status;
}

}  // namespace

int make_ready(pt_sb_session& session, const Recording& recording, std::uint32_t buffer,
               std::shared_ptr<const report::BareRecords> records) {
  int status = add_plugin(session, std::make_unique<Follower>(recording, buffer), true);
  if (status < 0) return status;
  status =
      add_plugin(session, std::make_unique<Narrator>(recording, buffer, std::move(records)), false);
  return status < 0 ? status : pt_sb_init_decoders(&session);
}

}  // namespace ptsb::c
