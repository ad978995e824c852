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
  Folded(const Symbols& symbols, Write write) : write_(std::move(write)), stacks_(symbols, this) {}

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
    Node* root = nullptr;
    Node* gap_root = nullptr;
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
      child = &nodes_.emplace_back(Node{&parent, frame.function, frame.uncertain});
    return last = child;
  }

  void enter(const Place& place, std::span<const Frame> stack) override {
    State& state = threads_.of(place.thread);
    const Frame& frame = stack.back();
    count_up_to(state, frame.entered.instructions);
    if (stack.size() > deepest) return state.path.push_back(state.path.back());

    const bool outermost = stack.size() == 1;
    if (outermost && frame.kind == Frame::Kind::revealed && ++state.revealed < deepest) {
      Node& revealed = *std::exchange(state.root, &nodes_.emplace_back());
      revealed.parent = state.root;
      revealed.function = frame.function;
      revealed.doubted = frame.uncertain;
      state.path.push_back(&revealed);
    } else if (frame.kind == Frame::Kind::unknown) {
      // The frames below it may have returned in the gap. The format cannot mark that, so they are
      // left out.
      Node*& root = state.gap_root;
      if (root == nullptr || root->thread.comm != place.thread.comm) {
        root = &nodes_.emplace_back(Node{.thread = place.thread});
      }
      state.path.push_back(child_of(*root, frame));
    } else {
      if (outermost && frame.kind != Frame::Kind::tail_call) {
        state.root = &nodes_.emplace_back();
        state.revealed = 0;
      }
      state.path.push_back(child_of(outermost ? *state.root : *state.path.back(), frame));
    }
    state.root->thread = place.thread;
  }

  void leave(const Place& place, std::span<const Frame>, Moment now, Exit) override {
    State& state = threads_.of(place.thread);
    count_up_to(state, now.instructions);
    state.path.pop_back();
  }

  static std::string path_of(const Node& leaf) {
    std::vector<const Node*> frames;
    const Node* node = &leaf;
    for (; node->parent != nullptr; node = node->parent) frames.push_back(node);
    std::string path = folded_name(comm_of(node->thread));
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
      path += ';' + folded_name(escape((*frame)->function->name));
      if ((*frame)->doubted) path += " [uncertain]";
    }
    return path;
  }

  Write write_;
  CallStacks stacks_;
  ThreadMap<State> threads_;
  std::deque<Node> nodes_;
  std::unordered_map<Edge, Node*, HashEdge> children_;
};

}  // namespace

std::unique_ptr<StackView> make_folded(const Symbols& symbols, Write write) {
  return std::make_unique<Folded>(symbols, std::move(write));
}

}  // namespace ptsb::report
