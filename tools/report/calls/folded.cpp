// Stacks weighted by instructions, as flame graph tools read them.
#include <deque>
#include <unordered_map>
#include <utility>

#include "report/calls/stack_views.hpp"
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
      State& state = threads_.of(batch->place.thread);
      count_up_to(state, state.seen);
      state.seen += batch->instructions;
      state.uncertain = batch->doubt != Doubt::none;
    }
    stacks_.add(item);
  }

  void finish() override {
    stacks_.finish();
    std::map<std::string, std::uint64_t> lines;
    for (const Node& node : nodes_) {
      if (node.certain != 0) lines[path_of(node)] += node.certain;
      if (node.uncertain != 0) lines[path_of(node) + ";[uncertain]"] += node.uncertain;
    }
    for (const auto& [path, weight] : lines) write_(path + ' ' + std::to_string(weight) + '\n');
  }

 private:
  // Deeper frames count for the one at this depth, or the output would grow with its square.
  static constexpr std::size_t deepest = 1024;

  // One call path in a tree of them. A root has no function, until a return reveals that caller.
  struct Node {
    Node* parent = nullptr;
    const Function* function = nullptr;
    bool doubted = false;
    bool inlined = false;
    Thread thread{};  // of a root
    std::uint64_t certain = 0, uncertain = 0;
    Node* last_child = nullptr;
  };

  struct Edge {
    const Node* parent;
    const Function* function;
    bool doubted;
    bool operator==(const Edge&) const = default;
  };
  struct HashEdge {
    std::size_t operator()(const Edge& edge) const {
      const std::hash<const void*> hash;
      return hash(edge.parent) * 31 + hash(edge.function);
    }
  };

  struct State {
    Node* root = nullptr;         // of the outermost frame
    Node* shared_root = nullptr;  // of frames that no return will give a caller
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

  Node* child_of(Node& parent, const Frame& frame) {
    Node*& last = parent.last_child;
    if (last != nullptr && last->function == frame.function && last->doubted == frame.uncertain) {
      return last;
    }
    Node*& child = children_[{&parent, frame.function, frame.uncertain}];
    if (child == nullptr)
      child = &nodes_.emplace_back(
          Node{&parent, frame.function, frame.uncertain, frame.kind == Frame::Kind::inlined});
    return last = child;
  }

  void enter(const Place& place, std::span<const Frame> stack) override {
    State& state = threads_.of(place.thread);
    const Frame& frame = stack.back();
    count_up_to(state, frame.entered.instructions);
    if (stack.size() > deepest) return state.path.push_back(state.path.back());

    if (frame.kind == Frame::Kind::unknown) {
      // The frames below it may have returned in the gap. The format cannot mark that, so they are
      // left out.
      state.path.push_back(child_of(shared_root(state, place.thread), frame));
    } else if (stack.size() == 1) {
      enter_outermost(state, place.thread, frame);
    } else {
      state.path.push_back(child_of(*state.path.back(), frame));
    }
    if (state.root != nullptr) state.root->thread = place.thread;
  }

  Node& shared_root(State& state, const Thread& thread) {
    Node*& root = state.shared_root;
    if (root == nullptr || root->thread.comm != thread.comm)
      root = &nodes_.emplace_back(Node{.thread = thread});
    return *root;
  }

  void enter_outermost(State& state, const Thread& thread, const Frame& frame) {
    const bool has_own_root = state.root != nullptr && state.root != state.shared_root;
    if (frame.kind == Frame::Kind::revealed && has_own_root && ++state.revealed < deepest) {
      Node& revealed = *std::exchange(state.root, &nodes_.emplace_back());
      revealed.parent = state.root;
      revealed.function = frame.function;
      revealed.doubted = frame.uncertain;
      return state.path.push_back(&revealed);
    }
    if (frame.kind == Frame::Kind::found || frame.kind == Frame::Kind::revealed) {
      state.root = &nodes_.emplace_back();
      state.revealed = 0;
    } else if (frame.kind != Frame::Kind::tail_call || state.root == nullptr) {
      state.root = &shared_root(state, thread);
    }
    state.path.push_back(child_of(*state.root, frame));
  }

  void leave(const Place& place, std::span<const Frame>, Moment now, Exit) override {
    State& state = threads_.of(place.thread);
    count_up_to(state, now.instructions);
    state.path.pop_back();
  }

  [[nodiscard]] std::string path_of(const Node& leaf) const {
    std::vector<const Node*> frames;
    const Node* node = &leaf;
    for (; node->parent != nullptr; node = node->parent) frames.push_back(node);
    std::string path = folded_name(comm_of(node->thread));
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
      path += ';' + folded_name(escape(naming_.of((*frame)->function->name)));
      if ((*frame)->doubted) path += " [uncertain]";
      if ((*frame)->inlined) path += "_[i]";  // flame graph tools know this mark
    }
    return path;
  }

  Naming naming_;
  Write write_;
  CallStacks stacks_;
  ThreadMap<State> threads_;
  std::deque<Node> nodes_;
  std::unordered_map<Edge, Node*, HashEdge> children_;
};

}  // namespace

std::unique_ptr<StackView> make_folded(const Symbols& symbols, const Naming& naming, Write write) {
  return std::make_unique<Folded>(symbols, naming, std::move(write));
}

}  // namespace ptsb::report
