#include "scene.hpp"

#include <array>
#include <set>

#include "support/lines.hpp"
#include "symbols/function_table.hpp"

namespace ptsb::test {
namespace {

constexpr std::uint64_t first_function = 0x1000, function_size = 0x100, block_size = 0x10;

Ending ending_named(std::string_view word) {
  static const std::map<std::string_view, Ending> endings{
      {"", Ending::none},     {"if", Ending::conditional},     {"jmp", Ending::jump},
      {"call", Ending::call}, {"jmp*", Ending::indirect_jump}, {"call*", Ending::indirect_call},
      {"ret", Ending::ret},   {"syscall", Ending::far_call},   {"iret", Ending::far_return}};
  return endings.at(word);
}

}  // namespace

class Scene::Index : public Symbols::Index {
 public:
  std::size_t number_of(std::string_view name) {
    const std::string_view whole = ptsb::symbols::split_from(name);
    const ptsb::symbols::Routine* const parent =
        whole.empty() ? nullptr : &routines[number_of(whole)];
    const auto [at, is_new] = numbers.try_emplace(std::string(name), routines.size());
    if (!is_new) return at->second;
    ptsb::symbols::Routine& routine = routines.emplace_back();
    routine.name = name;
    routine.named = true;
    routine.size = function_size;
    routine.role =
        name.ends_with("@plt") ? ptsb::symbols::Role::stub : ptsb::symbols::role_of(name);
    if (parent != nullptr) routine.whole = parent;
    return at->second;
  }

  ptsb::symbols::Position position(const CodePoint& point) override {
    const std::uint64_t offset = raw(point.address) - first_function;
    return {&routines.at(offset / function_size), offset % function_size};
  }
  const Function* called_at(const CodePoint& point) override { return position(point).routine; }
  bool lands_at(const CodePoint& call, Address pad) override {
    return pads.contains({Address{raw(call.address) / block_size * block_size}, pad});
  }
  std::vector<SourceLine> source(const CodePoint&) override { return {}; }
  const ptsb::symbols::InlinedCall* inlined_at(const CodePoint&) override { return nullptr; }
  bool read_debug_info(const CodeFile&) override { return false; }

  std::map<std::string, std::size_t> numbers;
  std::deque<ptsb::symbols::Routine> routines;
  std::set<std::pair<Address, Address>> pads;
};

Scene::Scene() : index_(std::make_shared<Index>()), symbols_(Index::as_symbols(index_)) {
  place_.cpu = Cpu{0};
  place_.time = Time{1'000'000'000};
  as_thread(7, "scene");
}

Address Scene::address_of(std::string_view block) {
  const std::size_t plus = block.find('+');
  const std::uint64_t index =
      plus == std::string_view::npos ? 0 : std::stoul(std::string(block.substr(plus + 1)));
  return Address{first_function + function_size * index_->number_of(block.substr(0, plus)) +
                 block_size * index};
}

Scene& Scene::runs(std::string_view blocks) {
  static constexpr std::array<std::uint8_t, 4> lengths{4, 4, 4, 4};
  static constexpr std::array<std::uint8_t, block_size> nops{
      0x0f, 0x1f, 0x40, 0, 0x0f, 0x1f, 0x40, 1, 0x0f, 0x1f, 0x40, 2, 0x0f, 0x1f, 0x40, 3};
  const Place start = place_;
  std::vector<Run>& runs = runs_.emplace_back();
  for (std::string_view word; !(word = pevent::support::take_word(blocks)).empty();) {
    const std::size_t colon = std::min(word.find(':'), word.size());
    const Address address = address_of(word.substr(0, colon));
    const Ending ending = ending_named(word.substr(std::min(colon + 1, word.size())));
    Block& block = blocks_[{address, ending}];
    block = {&file_, raw(address), nops.data(), lengths.data(), lengths.size(), block_size, ending};
    runs.push_back({address, &block, place_.time});
    place_.time = Time{raw(place_.time) + 100};
  }
  items_.emplace_back(
      Batch{start, runs, runs.size() * lengths.size(), {}, doubt_, kernel_, off_cpu_});
  return *this;
}

Scene& Scene::interrupted_before(std::string_view block) {
  Event event{place_, Event::Kind::interrupt, address_of(block)};
  if (!kernel_) event.file = &file_;
  items_.emplace_back(event);
  return *this;
}

Scene& Scene::leaves_traced_code() {
  items_.emplace_back(Event{place_, Event::Kind::disabled});
  return *this;
}

Scene& Scene::gap(GapCause cause, std::string file) {
  items_.emplace_back(Gap{place_, cause, {}, std::move(file)});
  return *this;
}

Scene& Scene::waits(std::uint64_t nanoseconds) {
  place_.time = Time{raw(place_.time) + nanoseconds};
  return *this;
}

Scene& Scene::sleeps(std::uint64_t nanoseconds) {
  off_cpu_ += nanoseconds;
  return waits(nanoseconds);
}

Scene& Scene::in_kernel(bool kernel) {
  kernel_ = kernel;
  return *this;
}

Scene& Scene::doubting(Doubt doubt) {
  doubt_ = doubt;
  return *this;
}

Scene& Scene::as_thread(std::uint32_t tid, std::string_view comm) {
  place_.thread = {Pid{7}, Tid{tid}, tid, comm};
  return *this;
}

Scene& Scene::role(std::string_view function, ptsb::symbols::Role role) {
  index_->routines[index_->number_of(function)].role = role;
  return *this;
}

Scene& Scene::rename(std::string_view function, std::string name) {
  index_->routines[index_->number_of(function)].name = std::move(name);
  return *this;
}

Scene& Scene::landing_pad(std::string_view call, std::string_view pad) {
  index_->pads.emplace(address_of(call), address_of(pad));
  return *this;
}

std::vector<Frame> Scene::frames() const {
  CallStacks stacks(symbols_);
  for (const Item& item : items_) stacks.add(item);
  return stacks.stack(place_.thread);
}

std::string Scene::stack() const {
  std::string text;
  for (const Frame& frame : frames()) {
    text += (text.empty() ? "" : " ") + frame.function->name + (frame.before_gap ? "?" : "");
  }
  return text;
}

std::string Scene::shown(const MakeView& make) const {
  std::string text;
  const auto view = make(symbols_, [&](std::string_view part) { text += part; });
  for (const Item& item : items_) view->add(item);
  view->finish();
  return text;
}

std::string Scene::calls(const report::CallTraceOptions& options) const {
  return shown([&](const Symbols& symbols, report::Write write) {
    return report::make_call_trace(symbols, options, std::move(write));
  });
}

std::string Scene::folded() const {
  return shown([](const Symbols& symbols, report::Write write) {
    return report::make_folded(symbols, {}, std::move(write));
  });
}

std::string Scene::perfetto(Time start) const {
  return shown([&](const Symbols& symbols, report::Write write) {
    return report::make_perfetto(symbols, {}, start, std::move(write));
  });
}

std::string Scene::listed(const Flow::Format& format) const {
  std::string text;
  for (const Item& item : items_) format(item, text);
  return text;
}

}  // namespace ptsb::test
