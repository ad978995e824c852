#include "c/ready_session.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "place/decoder_follower.hpp"
#include "place/image_code.hpp"
#include "plugin/boundary.hpp"
#include "plugin/events.hpp"
#include "ptsb-session.h"
#include "recording/access.hpp"

namespace ptsb::c {
namespace {

std::string name_of(const Recording& recording) {
  return recording.file() != nullptr ? recording.file()->name() : "memory";
}

// The session silently removes a plugin that returns an error. So lack of memory is thrown: the
// session then gives its caller -pte_nomem, and tries again at the next event.
int unless_out_of_memory(int status) {
  if (status == -pte_nomem) throw std::bad_alloc();
  return status;
}

// If a file has changed, the session's caller gets only -pte_bad_file. So this tells the error
// notifier which file it is.
int naming_changed_file(pt_sb_session* session, auto body) {
  try {
    return body();
  } catch (const pevent::Exception& changed) {
    const pevent::Error& error = changed.error();
    ptsb_session_report(session, -pte_bad_file, error.file.c_str(), error.offset.value_or(0));
    throw;
  }
}

// The plugin that prints the records, and warns of lost records and truncated trace.
class RecordPrinter {
 public:
  RecordPrinter(const Recording& recording, std::uint32_t buffer,
                std::shared_ptr<const BareRecords> records)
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
  std::shared_ptr<const BareRecords> records_;
  std::size_t next_ = 0;
  const BareRecords::Entry* entry_ = nullptr;
  pev_event record_{};
};

// Nothing if the event does not say where flow goes on.
std::optional<flow::DecoderEvent> decoder_event_of(const pt_event& event) {
  using flow::StartEvent;
  using Kind = flow::DecoderEvent::Kind;
  const std::uint32_t type = plugin::type_of(event);
  // A disable belongs to the segment that it ends.
  if (type == ptev_disabled || type == ptev_async_disabled) return {};
  // From 2.1 on, libipt gives some of a PSB's events before flow has come to its address.
  if (event.status_update != 0 && type != ptev_exec_mode) return {};
  if (type == ptev_paging) return flow::DecoderEvent{.kind = Kind::paging};
  const auto address = plugin::address_of(event);
  if (!address) return {};
  flow::DecoderEvent seen{.address = Address{*address}};
  if (event.status_update != 0) seen.start_event = StartEvent::psb;
  if (type == ptev_enabled) seen.start_event = StartEvent::enabled;
  if (type == ptev_async_branch) seen.start_event = StartEvent::async_branch;
  if (type == ptev_overflow) seen.start_event = StartEvent::overflow;
  if (type == ptev_tick) seen.kind = Kind::tick;
  return seen;
}

// The plugin that switches images and tasks where placement says so.
class ImageSwitcher {
 public:
  ImageSwitcher(const Recording& recording, std::uint32_t buffer)
      : recording_(recording),
        follower_(flow::timeline_of(recording), flow::config_of(recording),
                  flow::code_of(recording), flow::traces_of(recording), buffer) {}

  // This plugin has no records, but the session starts only a plugin that fetches one. So it makes
  // one up.
  int fetch(std::uint64_t& tsc) {
    tsc = 0;
    past_own_record_ = std::exchange(started_, true);
    return past_own_record_ ? -pte_eos : 0;
  }
  static int print(FILE*, std::uint32_t) { return 0; }

  int apply(pt_sb_session* session, pt_image** image, const pt_event& event) {
    if (image == nullptr || !past_own_record_) return 0;
    std::optional<flow::DecoderEvent> seen = decoder_event_of(event);
    if (!seen) return 0;
    if (std::uint64_t offset = 0; ptsb_session_trace_offset(session, &offset) == 0) {
      seen->offset = offset;
    }
    if (const auto& clock = flow::config_of(recording_).time; clock && event.has_tsc != 0) {
      seen->time = clock->to_time(Tsc{event.tsc});
    }
    const std::optional<flow::ThreadAndCode> running = follower_.see(*seen);
    return running ? enter_or_report(session, image, *running) : 0;
  }

  int advance(pt_sb_session* session, pt_image** image, Address address, std::uint64_t count) {
    const std::optional<flow::ThreadAndCode> running = follower_.advance(address, count);
    if (!running) return 0;
    enter_or_report(session, image, *running);
    return 1;
  }

 private:
  using Ranges = std::vector<code::CodeRange>;

  // What the image of one process holds at present.
  struct Image {
    const pt_sb_context* context = nullptr;  // only compared, since it may have been freed
    std::optional<flow::ImageCode> code;
    Ranges ranges;
  };

  int enter_or_report(pt_sb_session* session, pt_image** image,
                      const flow::ThreadAndCode& running) {
    const int status = unless_out_of_memory(enter(session, image, running));
    return status < 0 ? ptsb_session_report(session, status, name_of(recording_).c_str(), 0) : 0;
  }

  int enter(pt_sb_session* session, pt_image** image, const flow::ThreadAndCode& running) {
    const Thread& thread = running.thread;
    if (images_.size() > most_processes) drop_contexts(session);
    const Pid pid = running.code.view.pid();
    pt_sb_context* context = nullptr;
    unless_out_of_memory(pt_sb_find_context_by_pid(&context, session, raw(pid)));
    if (context == nullptr) {
      images_.erase(pid);  // a new context may get the address of the one that was removed
      unless_out_of_memory(pt_sb_get_context_by_pid(&context, session, raw(pid)));
    }
    Image& contents = images_[pid];
    if (contents.context != context) contents = {context};
    try {
      if (contents.code != running.code) update_image(session, *context, contents, running.code);
    } catch (...) {
      pt_sb_remove_context(session, context);  // its image is only half updated
      throw;
    }
    if (context != current_) {
      if (const int status = pt_sb_ctx_switch_to(image, session, context); status < 0)
        return status;
      current_ = context;
    }
    const std::string comm(thread.comm);
    const std::string doubt(running.doubt != Doubt::none ? name(running.doubt) : "");
    const ptsb_task task{sizeof task, raw(thread.pid), raw(thread.tid), comm.c_str(),
                         doubt.empty() ? nullptr : doubt.c_str()};
    return ptsb_session_set_task(session, &task);
  }

  // Changes only the ranges that differ.
  void update_image(pt_sb_session* session, pt_sb_context& context, Image& contents,
                    const flow::ImageCode& code) {
    Ranges wanted;
    flow::for_each_range(flow::code_of(recording_), code,
                         [&](auto& range) { wanted.push_back(range); });
    const auto before = [](const code::CodeRange& one, const code::CodeRange& other) {
      return std::tie(one.begin, one.end, one.file, one.offset, one.missing) <
             std::tie(other.begin, other.end, other.file, other.offset, other.missing);
    };
    for (const code::CodeRange& range : contents.ranges) {
      if (std::ranges::binary_search(wanted, range, before)) continue;
      map(session, context, {sizeof(ptsb_mapping), raw(range.begin), raw(range.end)});
    }
    for (const code::CodeRange& range : wanted) {
      if (std::ranges::binary_search(contents.ranges, range, before)) continue;
      const CodeFile* file = range.file;
      const char* recorded = (file != nullptr ? file->name : range.missing->file).c_str();
      map(session, context,
          {sizeof(ptsb_mapping), raw(range.begin), raw(range.end), range.offset, recorded,
           file != nullptr ? file->path.c_str() : nullptr});
      // Missing code is no loss in the kernel, which is mapped even if it is not traced, or past
      // the end of a file, since mappings are whole pages.
      if (file == nullptr && !flow::is_kernel(range.begin) &&
          range.missing->cause != GapCause::no_code_in_file) {
        ptsb_session_report(session, ptse_section_lost, recorded, 0);
      }
    }
    contents.code = code;
    contents.ranges = std::move(wanted);
  }

  static void map(pt_sb_session* session, pt_sb_context& context, const ptsb_mapping& mapping) {
    if (const int status = unless_out_of_memory(ptsb_context_map(&context, &mapping)); status < 0) {
      ptsb_session_report(session, status, plugin::or_empty(mapping.name), 0);
    }
  }

  // Bounds memory. A context is made again when it is needed.
  void drop_contexts(pt_sb_session* session) {
    for (const auto& [pid, contents] : images_) {
      pt_sb_context* context = nullptr;
      pt_sb_find_context_by_pid(&context, session, raw(pid));
      pt_sb_remove_context(session, context);
    }
    images_.clear();
  }

  static constexpr std::size_t most_processes = 1024;

  Recording recording_;
  flow::DecoderFollower follower_;
  std::map<Pid, Image> images_;
  const pt_sb_context* current_ = nullptr;
  bool started_ = false, past_own_record_ = false;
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
    return naming_changed_file(
        owner, [&] { return static_cast<Plugin*>(self)->apply(owner, image, *event); });
  };
  config.dtor = [](void* self) { delete static_cast<Plugin*>(self); };
  const int status = pt_sb_alloc_decoder(&session, &config);
  if (status == 0) std::ignore = owned.release();
  return status;
}

}  // namespace

int make_ready(pt_sb_session& session, const Recording& recording, std::uint32_t buffer,
               std::shared_ptr<const BareRecords> records) {
  auto owned = std::make_unique<ImageSwitcher>(recording, buffer);
  ImageSwitcher* switcher = owned.get();
  int status = add_plugin(session, std::move(owned), true);
  if (status < 0) return status;
  const auto advance = [](pt_sb_session* owner, pt_image** image, std::uint64_t address,
                          std::uint64_t count, void* self) {
    return naming_changed_file(owner, [&] {
      return static_cast<ImageSwitcher*>(self)->advance(owner, image, Address{address}, count);
    });
  };
  ptsb_session_notify_advance(&session, advance, switcher);
  status = add_plugin(
      session, std::make_unique<RecordPrinter>(recording, buffer, std::move(records)), false);
  return status < 0 ? status : pt_sb_init_decoders(&session);
}

}  // namespace ptsb::c
