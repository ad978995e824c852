// Stacks weighted by instructions, as flame graph tools read them.
#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <deque>
#include <forward_list>
#include <utility>

#include "report/calls/call_tree.hpp"
#include "report/calls/stack_views.hpp"
#include "sideband/lookup_cache.hpp"
#include "sideband/thread_map.hpp"

namespace ptsb::report {
namespace {

std::string folded_name(std::string text) {
  for (std::size_t at = 0; (at = text.find(';', at)) != std::string::npos;) {
    text.replace(at, 1, "\\x3b");
  }
  return escape_leading_hash(std::move(text));
}

class Folded : public StackView, CallObserver {
 public:
  Folded(const Symbols& symbols, const Naming& naming, Write write)
      : naming_(naming), write_(std::move(write)), stacks_(symbols, this, stack_options(naming)) {}

  void add(const Item& item) override {
    const auto* batch = std::get_if<Batch>(&item);
    if (batch != nullptr) {
      State& state = state_of(batch->place.thread);
      count_up_to(state, state.seen);
      state.seen += batch->instructions;
      state.uncertain = batch->doubt != Doubt::none;
    }
    stacks_.add(item);
  }

  void finish() override {
    stacks_.finish();
    write_paths(tree_.roots(), 0);
    write_(text_);
  }

 private:
  // Deeper frames count for the one at this depth, or the output would grow with its square.
  static constexpr std::size_t deepest = 1024;

  using Node = CallTree::Node;
  using Root = CallTree::Root;

  struct State {
    Root* root = nullptr;             // of the outermost frame
    Root* shared_root = nullptr;      // of frames that no return will give a caller
    std::forward_list<Thread> names;  // the thread with each of its comms
    std::vector<Node*> path;
    std::size_t revealed = 0;
    std::uint64_t seen = 0, counted = 0;  // instructions
    bool uncertain = false;
  };

  static void count_up_to(State& state, std::uint64_t instructions) {
    if (state.path.empty() || instructions < state.counted) return;
    Node& top = *state.path.back();
    (state.uncertain ? top.uncertain : top.certain) += instructions - state.counted;
    state.counted = instructions;
  }

  State& state_of(const Thread& thread) {
    if (current_ == nullptr || thread.serial != current_serial_) current_ = &threads_.of(thread);
    current_serial_ = thread.serial;
    return *current_;
  }

  void enter(const Place& place, std::span<const Frame> stack) override {
    State& state = state_of(place.thread);
    const Frame& frame = stack.back();
    count_up_to(state, frame.entered.instructions);
    if (stack.size() > deepest) return state.path.push_back(state.path.back());

    if (frame.kind == Frame::Kind::unknown) {
      // The frames below it may have returned in the gap. The format cannot mark that, so they are
      // left out.
      state.path.push_back(&tree_.child_of(shared_root(state, place.thread), frame));
    } else if (stack.size() == 1) {
      enter_outermost(state, place.thread, frame);
    } else {
      state.path.push_back(&tree_.child_of(*state.path.back(), frame));
    }
    if (state.root != nullptr) state.root->thread = named(state, place.thread);
  }

  static const Thread* named(State& state, const Thread& thread) {
    if (state.names.empty() || state.names.front().comm.data() != thread.comm.data())
      state.names.push_front(thread);
    return &state.names.front();
  }

  Root& shared_root(State& state, const Thread& thread) {
    Root*& root = state.shared_root;
    if (root == nullptr || root->thread->comm != thread.comm) {
      root = &tree_.add_root();
      root->thread = named(state, thread);
    }
    return *root;
  }

  void enter_outermost(State& state, const Thread& thread, const Frame& frame) {
    const bool has_own_root = state.root != nullptr && state.root != state.shared_root;
    if (frame.kind == Frame::Kind::revealed && has_own_root && ++state.revealed < deepest) {
      Node& revealed = *state.root;
      state.root = &tree_.reveal(revealed, frame);
      return state.path.push_back(&revealed);
    }
    if (frame.kind == Frame::Kind::found || frame.kind == Frame::Kind::revealed) {
      state.root = &tree_.add_root();
      state.revealed = 0;
    } else if (frame.kind != Frame::Kind::tail_call || state.root == nullptr) {
      state.root = &shared_root(state, thread);
    }
    state.path.push_back(&tree_.child_of(*state.root, frame));
  }

  void leave(const Place& place, std::span<const Frame>, Moment now, Exit) override {
    State& state = state_of(place.thread);
    count_up_to(state, now.instructions);
    state.path.pop_back();
  }

  // With a semicolon at its end.
  std::string_view label_of(const Node& node) {
    const auto keep = [&](std::string label) -> std::string_view {
      return labels_.emplace_back(std::move(label) + ';');
    };
    if (node.function == nullptr)
      return keep(folded_name(comm_of(*static_cast<const Root&>(node).thread)));
    const Address marks{(node.doubted ? 1U : 0U) | (node.inlined ? 2U : 0U)};
    return names_.get(node.function, marks, [&] {
      // Flame graph tools know the second mark.
      return keep(folded_name(escape(naming_.of(node.function->name))) +
                  (node.doubted ? " [uncertain]" : "") + (node.inlined ? "_[i]" : ""));
    });
  }

  // Writes the lines that go on from `path_`, sorted. Nodes with the same label share their lines.
  void write_paths(std::span<const Node* const> nodes, std::uint64_t uncertain) {
    // A key with a semicolon stands for the longer paths, and its weight is of uncertain flow.
    struct Lines {
      std::string_view key;
      std::uint64_t weight;
      const Node* first_child = nullptr;
    };
    boost::container::small_vector<Lines, 8> all;
    if (uncertain != 0) all.push_back({"[uncertain]", uncertain});
    for (const Node* node : nodes) {
      const std::string_view label = label_of(*node);
      if (node->certain != 0) all.push_back({label.substr(0, label.size() - 1), node->certain});
      if (node->uncertain != 0 || node->first_child != nullptr)
        all.push_back({label, node->uncertain, node->first_child});
    }
    std::sort(all.begin(), all.end(), [](const Lines& a, const Lines& b) { return a.key < b.key; });

    const std::size_t size = path_.size();
    for (auto lines = all.begin(); lines != all.end(); path_.resize(size)) {
      const std::string_view key = lines->key;
      std::uint64_t weight = 0;
      boost::container::small_vector<const Node*, 8> children;
      for (; lines != all.end() && lines->key == key; ++lines) {
        weight += lines->weight;
        for (const Node* child = lines->first_child; child != nullptr; child = child->next_sibling)
          children.push_back(child);
      }
      path_ += key;
      key.ends_with(';') ? write_paths({children.data(), children.size()}, weight)
                         : write_line(weight);
    }
  }

  void write_line(std::uint64_t weight) {
    constexpr std::size_t portion = 1 << 16;
    text_.append(path_).append(1, ' ').append(std::to_string(weight)).append(1, '\n');
    if (text_.size() < portion) return;
    write_(text_);
    text_.clear();
  }

  Naming naming_;
  Write write_;
  CallStacks stacks_;
  ThreadMap<State> threads_;
  State* current_ = nullptr;
  std::uint32_t current_serial_ = 0;
  CallTree tree_;
  LookupCache<std::string_view> names_;
  std::deque<std::string> labels_;
  std::string path_, text_;
};

}  // namespace

std::unique_ptr<StackView> make_folded(const Symbols& symbols, const Naming& naming, Write write) {
  return std::make_unique<Folded>(symbols, naming, std::move(write));
}

}  // namespace ptsb::report
