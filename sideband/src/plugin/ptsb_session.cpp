// The functions of ptsb-session.h.
#include "ptsb-session.h"

#include "plugin/perf_channel.hpp"

struct ptsb_feed final : ptsb::plugin::PerfChannel {
  using PerfChannel::PerfChannel;

  // Lets `change` append records or close them, and then fetches again.
  template <class Change>
  int update(Change&& change) {
    return session().exclusively([&]() -> int {
      if (records().closed() || ptsb::plugin::ChannelQueue::failed(*this)) return -pte_eos;
      change(records());
      session().channels.wake(*this);
      return 0;
    });
  }
};

using ptsb::plugin::guarded;

int ptsb_session_task(pt_sb_session* session, ptsb_task* task) {
  if (session == nullptr || task == nullptr) return -pte_invalid;
  const ptsb::plugin::Running& running = session->running;
  if (!running.task) return -pte_nosync;
  return ptsb::plugin::write_gated(
      task, {.pid = pevent::raw(running.task->pid),
             .tid = pevent::raw(running.task->tid),
             .comm = running.comm ? running.comm->c_str() : session->contexts.comm(*running.task),
             .doubt = running.doubt ? running.doubt->c_str() : nullptr});
}

int ptsb_session_mapping(pt_sb_session* session, uint64_t address, ptsb_mapping* mapping) {
  if (session == nullptr || mapping == nullptr) return -pte_invalid;
  if (!session->running.context) return -pte_nosync;
  const auto* found = session->running.context->process().space.find(pevent::Address{address});
  if (found == nullptr) return -pte_nomap;
  const ptsb::plugin::FileOrigin& origin = ptsb::plugin::origin_of(*found);
  return ptsb::plugin::write_gated(mapping,
                                   {.begin = pevent::raw(found->begin),
                                    .end = pevent::raw(found->end),
                                    .offset = found->offset_of(found->begin),
                                    .name = origin.name.c_str(),
                                    .path = origin.file ? origin.file->path.c_str() : nullptr});
}

int ptsb_session_event(pt_sb_session* session, pt_image** image, const pt_event* event, size_t size,
                       uint64_t trace_offset, FILE* stream, uint32_t flags) {
  if (session == nullptr) return -pte_invalid;
  return session->event(image, event, size, trace_offset, stream, flags);
}

int ptsb_session_advance(pt_sb_session* session, pt_image** image, uint64_t address,
                         uint64_t count) {
  if (session == nullptr || image == nullptr) return -pte_invalid;
  if (session->advance_notifier == nullptr) return 0;
  return session->exclusively([&] {
    return session->advance_notifier(session, image, address, count,
                                     session->advance_notifier_data);
  });
}

int ptsb_feed_alloc(ptsb_feed** feed, pt_sb_session* session, const pt_sb_pevent_config* config) {
  const auto ours = ptsb::plugin::read_config(config);
  if (feed == nullptr || session == nullptr || !ours) return -pte_invalid;
  return session->exclusively([&]() -> int {
    if (!ptsb::plugin::can_use_sysroot(*ours)) return -pte_not_supported;
    session->channels.make_room();
    auto fresh = std::make_unique<ptsb_feed>(*session, *ours);
    *feed = fresh.get();
    session->channels.add(std::move(fresh));
    session->channels.wake(**feed);
    return 0;
  });
}

int ptsb_feed_records(ptsb_feed* feed, const void* bytes, size_t size) {
  if (feed == nullptr || (bytes == nullptr && size != 0)) return -pte_invalid;
  return feed->update([&](ptsb::plugin::PerfRecords& records) {
    records.append({static_cast<const std::uint8_t*>(bytes), size});
  });
}

int ptsb_feed_end(ptsb_feed* feed) {
  if (feed == nullptr) return -pte_invalid;
  return feed->update([](ptsb::plugin::PerfRecords& records) { records.close(); });
}

int ptsb_feed_maps(ptsb_feed* feed, uint32_t pid, const char* text, size_t size) {
  if (feed == nullptr || (text == nullptr && size != 0)) return -pte_invalid;
  return feed->session().exclusively([&] {
    return feed->mapper().map_all(pevent::Pid{pid}, {text, size});
  });
}

int ptsb_session_trace_offset(pt_sb_session* session, uint64_t* trace_offset) {
  if (session == nullptr || trace_offset == nullptr) return -pte_invalid;
  if (!session->now.trace_offset) return -pte_nosync;
  *trace_offset = *session->now.trace_offset;
  return 0;
}

int ptsb_session_notify_advance(pt_sb_session* session, ptsb_advance_notifier_t* notifier,
                                void* priv) {
  if (session == nullptr) return -pte_invalid;
  session->advance_notifier = notifier;
  session->advance_notifier_data = priv;
  return 0;
}

int ptsb_session_set_task(pt_sb_session* session, const ptsb_task* task) {
  if (session == nullptr || task == nullptr) return -pte_invalid;
  return guarded([&] {
    const ptsb_task ours = ptsb::plugin::read_gated(task);
    const auto copy = [](const char* text) {
      return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
    };
    session->running = {session->running.context,
                        ptsb::model::Task{pevent::Pid{ours.pid}, pevent::Tid{ours.tid}},
                        copy(ours.comm), copy(ours.doubt)};
    return 0;
  });
}

int ptsb_session_report(pt_sb_session* session, int errcode, const char* filename,
                        uint64_t offset) {
  return session != nullptr ? session->shared->report(errcode, filename, offset) : -pte_invalid;
}

int ptsb_context_map(pt_sb_context* context, const ptsb_mapping* mapping) {
  const ptsb_mapping ours = ptsb::plugin::read_gated(mapping);
  if (context == nullptr || mapping == nullptr || ours.end < ours.begin) return -pte_invalid;
  return guarded([&] {
    auto origin = std::make_shared<ptsb::plugin::FileOrigin>();
    origin->begin = pevent::Address{ours.begin};
    origin->end = pevent::Address{ours.end};
    if (ours.name == nullptr && ours.path == nullptr) {
      context->unmap(origin->begin, origin->end);
      return 0;
    }
    origin->offset = ours.offset;
    origin->name = ours.name != nullptr ? ours.name : ours.path;
    if (ours.path != nullptr) origin->file = context->shared().files.find({}, ours.path);
    const int problem = ours.path != nullptr ? ptsb::plugin::check_bytes(*origin) : 0;
    const int status = context->map(std::move(origin));
    return problem != 0 ? problem : status;
  });
}
