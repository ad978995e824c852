#include "report/gdb/history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "report/disassembly.hpp"
#include "report/end/own_code.hpp"

namespace ptsb::report::gdb {
namespace {

// A thread's last items. Those that drop out of it go to its call stacks.
class Window {
 public:
  struct Entry {
    Item item;
    std::vector<Run> runs{};         // those of a batch
    std::uint64_t instructions = 0;  // of user code
  };

  Window(CallStacks& stacks, std::uint64_t size) : stacks_(stacks), size_(size) {}

  void add(const Item& item) {
    Entry& entry = entries_.emplace_back(Entry{item});
    if (auto* batch = std::get_if<Batch>(&entry.item)) {
      entry.runs.assign(batch->runs.begin(), batch->runs.end());
      batch->runs = entry.runs;
      entry.instructions = batch->kernel ? 0 : batch->instructions;
    }
    held_ += entry.instructions;
    weight_ += item_weight + entry.runs.size();
    while (held_ - entries_.front().instructions >= size_) drop_entry();
    // Kernel code and events do not count towards the size, but must not fill the memory.
    constexpr std::uint64_t spare_weight = 4'000'000;
    while (entries_.size() > 1 && weight_ > item_weight * size_ + spare_weight) drop_entry();
  }

  void clear() {
    while (!entries_.empty()) drop_entry();
  }

  // Drops whole blocks down to the size.
  void trim() {
    if (!is_full()) return;
    Entry& entry = entries_.front();
    auto& rest = std::get<Batch>(entry.item);
    Batch dropped = rest;
    std::size_t count = 0;
    for (dropped.instructions = 0; held_ - dropped.instructions > size_;)
      dropped.instructions += entry.runs[count++].block->count;
    if (count == entry.runs.size()) return drop_entry();
    dropped.runs = rest.runs.first(count);
    rest.runs = rest.runs.subspan(count);
    const Run& next = rest.runs.front();
    dropped.next = next.address;
    dropped.next_file = next.block->file;
    dropped.next_offset = next.block->offset;
    rest.instructions -= dropped.instructions;
    rest.start = nullptr;
    stacks_.add(dropped);
    has_dropped_ = true;
  }

  [[nodiscard]] const std::deque<Entry>& entries() const { return entries_; }
  [[nodiscard]] bool is_full() const { return held_ > size_; }
  [[nodiscard]] bool has_dropped() const { return has_dropped_; }

 private:
  static constexpr std::uint64_t item_weight = 10;  // about its size in runs

  void drop_entry() {
    stacks_.add(entries_.front().item);
    held_ -= entries_.front().instructions;
    weight_ -= item_weight + entries_.front().runs.size();
    has_dropped_ = has_dropped_ || entries_.front().instructions != 0;
    entries_.pop_front();
  }

  CallStacks& stacks_;
  std::uint64_t size_, held_ = 0, weight_ = 0;
  std::deque<Entry> entries_;
  bool has_dropped_ = false;
};

bool is_user(Address address) { return raw(address) >> 63U == 0; }

// Whether it ends in sigreturn or rt_sigreturn, of 64-bit or 32-bit code.
bool returns_from_signal(const Block& block) {
  using namespace std::string_view_literals;
  const std::string_view code = pevent::as_text(Bytes(block.bytes, block.size));
  if (block.ending != Ending::far_call) return false;
  if (block.mode == Mode::bits64) return code.ends_with("\x0f\0\0\0\x0f\x05"sv);
  return code.ends_with("\x77\0\0\0\xcd\x80"sv) || code.ends_with("\xad\0\0\0\xcd\x80"sv);
}

std::string gap_words(const Gap& gap) {
  std::string text = fmt::format("a gap, {}", name(gap.cause));
  if (!gap.file.empty()) text += ", in " + escape(gap.file);
  if (gap.address) text += ", at " + hex(raw(*gap.address));
  if (!gap.detail.empty()) text += " (" + printable(gap.detail) + ')';
  return fmt::format("{}: {}", text, meaning(gap.cause));
}

class BlockWriter {
 public:
  BlockWriter(History& history, const ProcessImage& image) : history_(history), image_(image) {}

  // gdb knows only the callers that it sees calling, so their calls come first. No gap follows
  // them: across one, gdb would give no callers to cold code or to a signal handler.
  void add_callers(std::span<const Frame> stack, const Symbols& symbols) {
    constexpr std::size_t most_callers = 20'000;
    for (const Frame& frame : stack.last(std::min(stack.size(), most_callers))) {
      if (!is_served(frame.at) || image_.is_in_plt(frame.at.address)) continue;
      // reverse-finish looks for the function's first instruction.
      const Symbol symbol = symbols.symbol(frame.at);
      if (frame.origin == Frame::Kind::call && symbol.function == frame.function &&
          symbol.function->named && symbol.offset != 0) {
        const Address entry{raw(frame.at.address) - symbol.offset};
        add_block(entry, entry, 1);
      }
      add_block(frame.at.address, frame.at.address, 1);
    }
    if (count_ == 0) return;
    history_.marks.push_back({1, count_,
                              "only the calls that led to the served window; what ran between "
                              "them is left out, and --instructions makes the window longer"});
  }

  void add(const Item& item) {
    if (const auto* gap = std::get_if<Gap>(&item)) {
      if (gap->cause != GapCause::kernel_missing && gap->cause != GapCause::not_in_kcore &&
          is_user(gap->address.value_or(Address{})))
        add_gap(gap_words(*gap));
    } else if (const auto* batch = std::get_if<Batch>(&item); batch != nullptr && !batch->kernel) {
      note_signal(batch->runs.front().address);
      for (const Run& run : batch->runs) add(run, batch->doubt);
      const Run& last = batch->runs.back();
      resumes_at_ =
          last.block->ending == Ending::far_call ? last.address + last.block->size : batch->next;
      if (returns_from_signal(*last.block)) resumes_at_.reset();
    } else if (const auto* event = std::get_if<Event>(&item);
               event != nullptr && event->from && is_user(*event->from)) {
      if (event->kind == Event::Kind::interrupt) resumes_at_ = event->from;
      if (event->kind == Event::Kind::transaction_abort) resumes_at_ = event->to;
    }
  }

  // gdb takes the newest instruction for one that is yet to run, and never shows it. A spare one
  // after the last lets it replay that too. It must lie where gdb sees no new call or caller.
  void finish(const ThreadEnd& end, const ThreadStop& stop, Mode mode) {
    const CodePoint& last = stop.instruction;
    if (history_.blocks.empty() || history_.blocks.back().last != last.address)
      add_block(last.address, last.address, 1);
    for (const std::string& text : pending_gaps_) {
      if (!end.next_unmapped) history_.marks.push_back({count_, count_, "followed by " + text});
    }
    const Address next = after(last, mode);
    const std::string text =
        disassemble(last.file->read(last.offset, next - last.address), last.address, mode);
    Address spare = text.find("call ") != std::string::npos ? next : last.address;
    if (text.starts_with("ret") || text.ends_with(" ret")) {
      const std::vector<Address>& callers = history_.return_addresses;
      // From the end, gdb would step backwards as if in the caller. With a core, users start there.
      if (stop.is_in_core || callers.empty() || callers.front() == hidden_frames) return;
      spare = callers.front();
    }
    history_.blocks.push_back({spare, spare});
  }

 private:
  [[nodiscard]] bool is_served(const CodePoint& point) const {
    return point.file != nullptr && image_.has_code(point.address, *point.file, point.offset);
  }

  // A system call may be made again, and sysenter comes back a little further on.
  void note_signal(Address start) {
    constexpr std::uint64_t near = 16;
    if (!resumes_at_ || !is_user(*resumes_at_) || !pending_gaps_.empty() ||
        (start + near) - *resumes_at_ <= 2 * near)
      return;
    history_.marks.push_back(
        {count_ + 1, count_ + 1,
         "a signal handler starts; inside it, `bt` lacks the interrupted function"});
    last_doubt_ = Doubt::none;
  }

  void add(const Run& run, Doubt doubt) {
    if (!is_served(first_instruction(run))) {
      if (run.block->file == replaced_) return;
      replaced_ = run.block->file;
      return add_gap("a gap: code of " + escape(replaced_->name) +
                     " ran, and was replaced later; to see it, end --time before that");
    }
    replaced_ = nullptr;
    // gdb would give each stub a frame, and reverse-finish would stop in it.
    if (image_.is_in_plt(run.address)) return;
    if (returns_from_signal(*run.block) && take_back_return()) return;
    add_block(run.address, last_instruction(run).address, run.block->count);
    newest_ = run.block;
    history_.instructions += run.block->count;
    if (doubt == Doubt::none) return;
    const std::uint64_t first = count_ - run.block->count + 1;
    if (doubt != last_doubt_ || history_.marks.back().last + 1 != first) {
      history_.marks.push_back(
          {first, 0, fmt::format("uncertain, {}: {}", name(doubt), meaning(doubt))});
    }
    history_.marks.back().last = count_;
    last_doubt_ = doubt;
  }

  // gdb forgets all callers at a return that matches no call, as a signal handler's does. Without
  // it and the sigreturn after it, gdb keeps them.
  bool take_back_return() {
    const Block* const block = std::exchange(newest_, nullptr);
    if (block == nullptr || block->ending != Ending::ret || !pending_gaps_.empty()) return false;
    if (block->count == 1) {
      history_.blocks.pop_back();
    } else {
      History::Block& served = history_.blocks.back();
      served.last = served.first + (block->last_offset() - block->lengths[block->count - 2]);
    }
    --count_;
    --history_.instructions;
    return true;
  }

  void add_gap(std::string text) {
    constexpr std::size_t most_in_a_row = 4;
    if (pending_gaps_.size() < most_in_a_row && std::ranges::count(pending_gaps_, text) == 0)
      pending_gaps_.push_back(std::move(text));
  }

  void add_block(Address first, Address last, std::uint64_t instructions) {
    const bool is_first = count_ == 0;
    if (!pending_gaps_.empty() && !is_first) {
      history_.blocks.push_back({Address{1}, Address{0}});
      ++count_;
    }
    const std::uint64_t number = is_first ? 1 : count_;
    for (const std::string& text : pending_gaps_) {
      history_.marks.push_back({number, number, is_first ? "preceded by " + text : text});
      last_doubt_ = Doubt::none;
    }
    pending_gaps_.clear();
    history_.blocks.push_back({first, last});
    count_ += instructions;
  }

  History& history_;
  const ProcessImage& image_;
  std::uint64_t count_ = 0;
  std::vector<std::string> pending_gaps_;
  const CodeFile* replaced_ = nullptr;
  std::optional<Address> resumes_at_;
  const Block* newest_ = nullptr;
  Doubt last_doubt_ = Doubt::none;
};

// Where the kernel starts the process after an exec.
std::optional<Address> start_of(const ProcessImage& image) {
  for (const auto role : {LoadedObject::Role::dynamic_linker, LoadedObject::Role::program}) {
    const auto object = std::ranges::find(image.objects(), role, &LoadedObject::role);
    if (object != image.objects().end()) return object->entry;
  }
  return {};
}

}  // namespace

History history_of(const HistoryRequest& request, const ThreadEnd& end, const ThreadStop& stop) {
  const Thread& thread = end.place.thread;
  FlowOptions selection = request.flow;
  selection.comms.clear();
  // A forked child's outer frames are its parent's.
  if (end.stack.front().kind != Frame::Kind::inherited || end.skipped_start)
    selection.tids = {thread.tid};
  Flow flow(request.recording, selection);
  CallStacks stacks(request.symbols);
  Window window(stacks, request.instructions);
  const std::optional<Address> start = start_of(request.image);
  bool follows_exec = false, made_system_call = false;
  while (const Item* item = flow.next()) {
    if (std::visit([](const auto& any) { return any.place.thread.serial; }, *item) !=
        thread.serial) {
      stacks.add(*item);
      continue;
    }
    if (const auto* batch = std::get_if<Batch>(item); batch != nullptr && !batch->kernel) {
      if (made_system_call && batch->runs.front().address == start) {
        window.clear();
        follows_exec = true;
      }
      made_system_call = batch->runs.back().block->ending == Ending::far_call;
    }
    window.add(*item);
    // Once the window has moved on from the exec, the stack before it is the new program's.
    follows_exec = follows_exec && !window.is_full();
  }
  window.trim();

  History history;
  history.may_lack_callers = flow.skipped_start(thread);
  history.is_cut = !follows_exec && (window.has_dropped() || history.may_lack_callers);
  BlockWriter writer(history, request.image);
  if (!follows_exec) writer.add_callers(user_part(stacks.stack(thread)), request.symbols);
  for (const Window::Entry& entry : window.entries()) {
    writer.add(entry.item);
    stacks.add(entry.item);
  }
  history.return_addresses = return_addresses(stacks.stack(thread), request.mode);
  writer.finish(end, stop, request.mode);
  return history;
}

}  // namespace ptsb::report::gdb
