// The functions of ptsb.h that iterate over runs, events and gaps.
#include "c/handles.hpp"
#include "sideband/flow.hpp"

namespace ptsb::c {
namespace {

template <class Id>
std::vector<Id> ids_of(const std::uint32_t* numbers, std::size_t count) {
  if (numbers == nullptr && count != 0) throw pevent::Exception({.cause = "a list is null"});
  std::vector<Id> ids(count);
  std::transform(numbers, numbers + count, ids.begin(), [](auto number) { return Id{number}; });
  return ids;
}

FlowOptions options_of(const ptsb_flow_options& options) {
  const auto bound = [](std::uint64_t time) {
    return time != 0 ? std::optional(Time{time}) : std::nullopt;
  };
  return {.pids = ids_of<Pid>(options.pids, options.pid_count),
          .tids = ids_of<Tid>(options.tids, options.tid_count),
          .cpus = ids_of<Cpu>(options.cpus, options.cpu_count),
          .from = bound(options.from),
          .to = bound(options.to),
          .sideband_events = (options.flags & ptsb_sideband_events) != 0,
          .walker = (options.flags & ptsb_libipt_walker) != 0 ? Walker::libipt : Walker::graph,
          .jobs = options.jobs};
}

}  // namespace

class Items {
 public:
  Items(const Recording& recording, const FlowOptions& options) : flow_(recording, options) {}

  // Null at the end.
  const ptsb_item* next() {
    if (runs_.empty()) {
      const Item* item = flow_.next();
      if (item == nullptr) return nullptr;
      std::visit([&](const auto& known) { take(known); }, *item);
    }
    if (!runs_.empty()) take_run();
    return &item_;
  }

  [[nodiscard]] const Completeness& completeness() const { return flow_.completeness(); }

 private:
  void start(ptsb_item_kind kind, const Place& place) {
    comm_ = place.thread.comm;
    item_ = {.kind = kind,
             .pid = raw(place.thread.pid),
             .tid = raw(place.thread.tid),
             .cpu = raw(place.cpu),
             .buffer = place.buffer,
             .comm = comm_.c_str(),
             .time = raw(place.time),
             .trace_offset = place.offset};
  }

  void locate(std::optional<Address> address, std::optional<Address> target) {
    item_.address = raw(address.value_or(Address{}));
    item_.target = raw(target.value_or(Address{}));
    item_.flags =
        (address ? unsigned{ptsb_has_address} : 0U) | (target ? unsigned{ptsb_has_target} : 0U);
  }

  const char* terminated(std::string_view name) { return (name_ = name).c_str(); }

  void take(const Batch& batch) {
    start(ptsb_item_run, batch.place);
    if (batch.doubt != Doubt::none) item_.doubt = terminated(name(batch.doubt));
    runs_ = batch.runs;
    after_runs_ = batch.next;
  }

  void take(const Event& event) {
    start(ptsb_item_event, event.place);
    locate(event.from, event.to);
    item_.name = terminated(name(event.kind));
    item_.text = event.text.c_str();
    item_.value = event.value;
  }

  void take(const Gap& gap) {
    start(ptsb_item_gap, gap.place);
    locate(gap.address, {});
    item_.file = gap.file.c_str();
    item_.name = terminated(name(gap.cause));
    item_.text = gap.detail.c_str();
  }

  void take_run() {
    constexpr pt_exec_mode modes[] = {ptem_16bit, ptem_32bit, ptem_64bit};
    const Run& run = runs_.front();
    runs_ = runs_.subspan(1);
    locate(run.address, runs_.empty() ? after_runs_ : runs_.front().address);
    item_.time = raw(run.time);
    item_.file = run.block->file->name.c_str();
    item_.file_offset = run.block->offset;
    item_.code = run.block->bytes;
    item_.lengths = run.block->lengths;
    item_.count = run.block->count;
    item_.mode = modes[raw(run.block->mode)];
  }

  Flow flow_;
  std::span<const Run> runs_;  // left of the current batch
  std::optional<Address> after_runs_;
  std::string comm_, name_;
  ptsb_item item_{};
};

}  // namespace ptsb::c

struct ptsb_flow {
  ptsb_flow(const ptsb::Recording& recording, const ptsb::FlowOptions& options)
      : items(recording, options) {}

  ptsb::c::Items items;
  int failure = 0;  // going on would hide the item that was lost
};

int ptsb_flow_alloc(ptsb_flow** flow, const ptsb_recording* recording,
                    const ptsb_flow_options* options) {
  if (flow == nullptr || recording == nullptr) return ptsb::c::bad_argument();
  return ptsb::c::worded([&] {
    *flow =
        new ptsb_flow(recording->recording, ptsb::c::options_of(ptsb::plugin::read_gated(options)));
    return 0;
  });
}

int ptsb_flow_next(ptsb_flow* flow, ptsb_item* item) {
  if (flow == nullptr || item == nullptr || ptsb::plugin::size_member(item) < sizeof item->size) {
    return ptsb::c::bad_argument();
  }
  if (flow->failure != 0) return flow->failure;
  return flow->failure = ptsb::c::worded([&]() -> int {
           const ptsb_item* next = flow->items.next();
           return next != nullptr ? ptsb::plugin::write_gated(item, *next) : -pte_eos;
         });
}

int ptsb_flow_completeness(const ptsb_flow* flow, ptsb_completeness* completeness) {
  if (flow == nullptr || completeness == nullptr) return ptsb::c::bad_argument();
  if (flow->failure != 0 && flow->failure != -pte_eos) return flow->failure;
  return ptsb::c::worded([&] {
    const ptsb::Completeness& ours = flow->items.completeness();
    const int status = ptsb::plugin::write_gated(
        completeness, {0, ours.is_complete() ? 1U : 0U, ours.damage.size(), ours.losses(),
                       ours.uncertain(), ours.instructions});
    return status < 0 ? ptsb::c::bad_argument() : 0;
  });
}

void ptsb_flow_free(ptsb_flow* flow) { delete flow; }
