// Stacks weighted by instructions, as flame graph tools read them.
#include <deque>
#include <forward_list>
#include <map>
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
    std::vector<const Node*> roots;
    for (const Node& node : nodes_) {
      if (node.function == nullptr) roots.push_back(&node);
    }
    write_paths(roots, 0);
    write_(text_);
  }

 private:
  // Deeper frames count for the one at this depth, or the output would grow with its square.
  static constexpr std::size_t deepest = 1024;

  // One call path in a tree of them. A root has no function, until a return reveals that caller.
  struct Node {
    const Function* function = nullptr;
    bool doubted = false;
    bool inlined = false;
    const Thread* thread = nullptr;  // of a root
    std::uint64_t certain = 0, uncertain = 0;
    Node* last_child = nullptr;
    Node* older_sibling = nullptr;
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
    Node* root = nullptr;             // of the outermost frame
    Node* shared_root = nullptr;      // of frames that no return will give a caller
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

  // Most nodes have few children. Only those past the newest few are in the table.
  Node* child_of(Node& parent, const Frame& frame) {
    constexpr std::size_t most_searched = 6;
    Node* child = parent.last_child;
    std::size_t searched = 0;
    for (; child != nullptr; child = child->older_sibling) {
      if (child->function == frame.function && child->doubted == frame.uncertain) return child;
      if (++searched == most_searched) break;
    }
    if (child != nullptr) {
      const auto older = children_.find({&parent, frame.function, frame.uncertain});
      if (older != children_.end()) return older->second;
      children_[{&parent, child->function, child->doubted}] = child;
    }
    return parent.last_child =
               &nodes_.emplace_back(Node{.function = frame.function,
                                         .doubted = frame.uncertain,
                                         .inlined = frame.kind == Frame::Kind::inlined,
                                         .older_sibling = parent.last_child});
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
    if (state.root != nullptr) state.root->thread = named(state, place.thread);
  }

  static const Thread* named(State& state, const Thread& thread) {
    if (state.names.empty() || state.names.front().comm.data() != thread.comm.data())
      state.names.push_front(thread);
    return &state.names.front();
  }

  Node& shared_root(State& state, const Thread& thread) {
    Node*& root = state.shared_root;
    if (root == nullptr || root->thread->comm != thread.comm)
      root = &nodes_.emplace_back(Node{.thread = named(state, thread)});
    return *root;
  }

  void enter_outermost(State& state, const Thread& thread, const Frame& frame) {
    const bool has_own_root = state.root != nullptr && state.root != state.shared_root;
    if (frame.kind == Frame::Kind::revealed && has_own_root && ++state.revealed < deepest) {
      Node& revealed = *std::exchange(state.root, &nodes_.emplace_back());
      state.root->last_child = &revealed;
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

  std::string label_of(const Node& node) {
    if (node.function == nullptr) return folded_name(comm_of(*node.thread));
    std::string label = names_.get(
        node.function, {}, [&] { return folded_name(escape(naming_.of(node.function->name))); });
    if (node.doubted) label += " [uncertain]";
    if (node.inlined) label += "_[i]";  // flame graph tools know this mark
    return label;
  }

  // Writes the lines that go on from `path_`, sorted. Nodes with the same label share their lines.
  void write_paths(std::span<const Node* const> nodes, std::uint64_t uncertain) {
    struct Lines {
      std::uint64_t weight = 0;
      std::vector<const Node*> children;
    };
    // A key with a semicolon stands for the longer paths, and its weight is of uncertain flow.
    std::map<std::string, Lines> sorted;
    if (uncertain != 0) sorted["[uncertain]"].weight = uncertain;
    for (const Node* node : nodes) {
      const std::string label = label_of(*node);
      if (node->certain != 0) sorted[label].weight += node->certain;
      if (node->uncertain == 0 && node->last_child == nullptr) continue;
      Lines& longer = sorted[label + ';'];
      longer.weight += node->uncertain;
      for (const Node* child = node->last_child; child != nullptr; child = child->older_sibling)
        longer.children.push_back(child);
    }
    const std::size_t size = path_.size();
    for (const auto& [key, lines] : sorted) {
      path_ += key;
      key.ends_with(';') ? write_paths(lines.children, lines.weight) : write_line(lines.weight);
      path_.resize(size);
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
  std::deque<Node> nodes_;
  std::unordered_map<Edge, Node*, HashEdge> children_;
  LookupCache<std::string> names_;
  std::string path_, text_;
};

}  // namespace

std::unique_ptr<StackView> make_folded(const Symbols& symbols, const Naming& naming, Write write) {
  return std::make_unique<Folded>(symbols, naming, std::move(write));
}

}  // namespace ptsb::report
