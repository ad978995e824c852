// The C functions that iterate over runs, calls, events and gaps.
#include <cstddef>

#include "c/c_values.hpp"
#include "c/replayed_stacks.hpp"

namespace ptsb::c {

// Runs and blocks are handed out as they are, since copying them would take as long as decoding.
static_assert(sizeof(ptsb_run) == sizeof(Run) &&
              offsetof(ptsb_run, block) == offsetof(Run, block) &&
              offsetof(ptsb_run, time) == offsetof(Run, time));
static_assert(offsetof(ptsb_block, file) == offsetof(Block, file) &&
              offsetof(ptsb_block, offset) == offsetof(Block, offset) &&
              offsetof(ptsb_block, code) == offsetof(Block, bytes) &&
              offsetof(ptsb_block, lengths) == offsetof(Block, lengths) &&
              offsetof(ptsb_block, count) == offsetof(Block, count) &&
              offsetof(ptsb_block, code_size) == offsetof(Block, size) &&
              offsetof(ptsb_block, ending) == offsetof(Block, ending) &&
              ptsb_ends_in_far_jump == raw(Ending::far_jump));

class Items {
 public:
  Items(const ptsb_recording& recording, const ptsb_flow_options* options)
      : flow_(recording.recording, options_of(options)) {
    const std::uint32_t flags = plugin::read_gated(options).flags;
    gives_batches_ = (flags & ptsb_batches) != 0;
    if ((flags & ptsb_call_stacks) != 0) stacks_.emplace(recording.symbols);
  }

  // Null at the end.
  const ptsb_item* next() {
    for (;;) {
      if (const auto* change = stacks_ ? stacks_->next_change(!runs_.empty()) : nullptr)
        return take(*change);
      if (!runs_.empty()) return take_runs();
      if (has_ended_) return nullptr;
      const Item* const item = flow_.next();
      has_ended_ = item == nullptr;
      if (stacks_) has_ended_ ? stacks_->finish() : stacks_->add(*item);
      if (const auto* event = std::get_if<Event>(item)) return take(*event);
      if (const auto* gap = std::get_if<Gap>(item)) return take(*gap);
      batch_ = std::get_if<Batch>(item);
      if (batch_ != nullptr) runs_ = batch_->runs;
    }
  }

  [[nodiscard]] const Completeness& completeness() const { return flow_.completeness(); }
  [[nodiscard]] const std::optional<ReplayedStacks>& stacks() const { return stacks_; }

 private:
  void start(ptsb_item_kind kind, const Place& place) {
    if (comm_ != place.thread.comm) comm_ = place.thread.comm;
    item_ = {.kind = kind,
             .pid = raw(place.thread.pid),
             .tid = raw(place.thread.tid),
             .cpu = raw(place.cpu),
             .buffer = place.buffer,
             .comm = comm_.c_str(),
             .time = raw(place.time),
             .trace_offset = place.offset,
             .serial = place.thread.serial};
  }

  void locate(std::optional<Address> address, std::optional<Address> target) {
    item_.address = raw(address.value_or(Address{}));
    item_.target = raw(target.value_or(Address{}));
    item_.flags = flag_if(address.has_value(), ptsb_has_address) |
                  flag_if(target.has_value(), ptsb_has_target);
  }

  const ptsb_item* take(const Event& event) {
    start(ptsb_item_event, event.place);
    locate(event.from, event.to);
    item_.name = c_name(event.kind);
    item_.text = event.text.c_str();
    item_.value = event.value;
    item_.point = {item_.address, reinterpret_cast<const ptsb_file*>(event.file), event.file_offset,
                   item_.pid};
    return &item_;
  }

  const ptsb_item* take(const Gap& gap) {
    start(ptsb_item_gap, gap.place);
    locate(gap.address, {});
    item_.file = gap.file.c_str();
    item_.name = c_name(gap.cause);
    item_.text = gap.detail.c_str();
    return &item_;
  }

  const ptsb_item* take(const ReplayedStacks::Change& change) {
    start(change.exit ? ptsb_item_leave : ptsb_item_enter, change.place);
    item_.time = raw(change.moment.time);
    item_.name = change.exit ? c_name(*change.exit) : c_name(change.frame.kind);
    item_.text = change.frame.function->name.c_str();
    item_.value = stacks_->stack().size();
    item_.point = to_c(change.frame.at);
    if (change.frame.uncertain) item_.doubt = "uncertain";
    return &item_;
  }

  const ptsb_item* take_runs() {
    constexpr pt_exec_mode modes[] = {ptem_16bit, ptem_32bit, ptem_64bit};
    const std::size_t most = gives_batches_ ? runs_.size() : 1;
    const std::span<const Run> runs = runs_.first(stacks_ ? stacks_->take_runs(runs_, most) : most);
    runs_ = runs_.subspan(runs.size());
    const Run& run = runs.front();
    start(gives_batches_ ? ptsb_item_batch : ptsb_item_run, batch_->place);
    locate(run.address, runs_.empty() ? batch_->next : runs_.front().address);
    item_.time = raw(run.time);
    item_.doubt = c_doubt(batch_->doubt);
    item_.mode = modes[raw(run.block->mode)];
    item_.point = to_c(first_instruction(run, batch_->place.thread.pid));
    item_.runs = reinterpret_cast<const ptsb_run*>(runs.data());
    item_.run_count = runs.size();
    if (gives_batches_) return &item_;
    item_.file = run.block->file->name.c_str();
    item_.file_offset = run.block->offset;
    item_.code = run.block->bytes;
    item_.lengths = run.block->lengths;
    item_.count = run.block->count;
    return &item_;
  }

  Flow flow_;
  std::optional<ReplayedStacks> stacks_;
  bool gives_batches_ = false, has_ended_ = false;
  const Batch* batch_ = nullptr;
  std::span<const Run> runs_;  // left of it
  std::string comm_;
  ptsb_item item_{};
};

}  // namespace ptsb::c

struct ptsb_flow {
  ptsb_flow(const ptsb_recording& recording, const ptsb_flow_options* options)
      : items(recording, options) {}

  ptsb::c::Items items;
  int failure = 0;  // going on would hide the item that was lost
};

int ptsb_flow_alloc(ptsb_flow** flow, const ptsb_recording* recording,
                    const ptsb_flow_options* options) {
  if (flow == nullptr || recording == nullptr) return ptsb::c::bad_argument();
  return ptsb::c::worded([&] {
    *flow = new ptsb_flow(*recording, options);
    return 0;
  });
}

int ptsb_flow_next(ptsb_flow* flow, ptsb_item* item) {
  if (flow == nullptr || !ptsb::c::is_fillable(item)) return ptsb::c::bad_argument();
  if (flow->failure != 0) return flow->failure;
  return flow->failure = ptsb::c::worded([&]() -> int {
           const ptsb_item* next = flow->items.next();
           return next != nullptr ? ptsb::plugin::write_gated(item, *next) : -pte_eos;
         });
}

int ptsb_flow_frame(const ptsb_flow* flow, size_t level, ptsb_frame* frame) {
  if (flow == nullptr || !ptsb::c::is_fillable(frame)) return ptsb::c::bad_argument();
  const auto& stacks = flow->items.stacks();
  if (!stacks) return ptsb::c::fail(-pte_invalid, "the flow lacks the flag ptsb_call_stacks");
  const auto stack = stacks->stack();
  if (level >= stack.size()) return -pte_eos;
  return ptsb::plugin::write_gated(frame, ptsb::c::to_c(stack[stack.size() - 1 - level]));
}

int ptsb_flow_completeness(const ptsb_flow* flow, ptsb_completeness* completeness) {
  if (flow == nullptr || !ptsb::c::is_fillable(completeness)) return ptsb::c::bad_argument();
  if (flow->failure != 0 && flow->failure != -pte_eos) return flow->failure;
  return ptsb::c::worded([&] {
    return ptsb::plugin::write_gated(completeness, ptsb::c::to_c(flow->items.completeness()));
  });
}

void ptsb_flow_free(ptsb_flow* flow) { delete flow; }
