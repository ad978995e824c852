// The code that a segment may run, and the way from an address to its block.
#pragma once

#include <array>
#include <map>
#include <utility>
#include <vector>

#include "code/lookups.hpp"
#include "timeline/timeline.hpp"
#include "walk/blocks.hpp"

namespace ptsb::flow {

// The histories that code comes from.
enum Layer : std::uint8_t { mapped_layer, jit_layer, kernel_layer };
inline constexpr std::array all_layers{mapped_layer, jit_layer, kernel_layer};
template <class T>
using ByLayer = std::array<T, all_layers.size()>;

// One version of the code. What it points to belongs to the timeline; either may be null.
struct CodeView {
  const Program* program = nullptr;
  const History* kernel = nullptr;
  ByLayer<std::uint32_t> versions{};

  [[nodiscard]] Pid pid() const { return program != nullptr ? program->pid : no_pid; }
  [[nodiscard]] const History* history(Layer layer) const {
    if (layer == kernel_layer) return kernel;
    return program == nullptr ? nullptr : layer == jit_layer ? &program->jit : &program->mapped;
  }
  [[nodiscard]] const model::AddressSpace* space(Layer layer) const {
    const History* all = history(layer);
    return all != nullptr ? &(*all)[versions[layer]].space : nullptr;
  }
  // Null if nothing is mapped there.
  [[nodiscard]] const model::Mapping* mapping_at(Address address) const;
  // Only what a segment of this privilege level runs, so that more segments share a view.
  [[nodiscard]] CodeView part(bool in_kernel) const {
    if (in_kernel) return {nullptr, kernel, {0, 0, versions[kernel_layer]}};
    return {program, nullptr, {versions[mapped_layer], versions[jit_layer], 0}};
  }

  auto operator<=>(const CodeView&) const = default;
};

// How the code that was looked up depends on the version.
struct Reliance {
  ByLayer<std::uint32_t> replaced{};  // versions before these may have other code there
  std::uint32_t loaded = 0;           // JIT versions before this one lack some of it
  bool unordered = false;             // some lies in Program::unordered

  void add(const Reliance& other);
  bool operator==(const Reliance&) const = default;
};

// The widest range around `address` that has the same answer.
code::Located locate(const code::CodeFinder& finder, const CodeView& view, Address address,
                     Mode mode);

// One for each job.
class CodeCursor {
 public:
  struct Window {
    Address begin{};
    std::uint64_t size = 0;
    Section* section = nullptr;
    const code::Missing* missing = nullptr;
    Reliance reliance;

    [[nodiscard]] bool holds(Address address) const { return address - begin < size; }
  };

  explicit CodeCursor(const code::CodeFinder& finder) : finder_(finder) {}

  void select(const CodeView& view, Mode mode);
  // Of all the code that has been asked for since select().
  [[nodiscard]] const Reliance& reliance() const { return reliance_; }
  [[nodiscard]] Mode mode() const { return mode_; }
  // Changes whenever the code does.
  [[nodiscard]] std::uint64_t serial() const { return serial_; }

  // Null if there is no code; missing() then says why.
  Node* block_at(Address address) {
    Target& target = targets_[(raw(address) ^ raw(address) >> 11) % targets_.size()];
    if (target.address != address || (target.serial != serial_ && target.serial != selection_))
        [[unlikely]] {
      Node* node = find_block(address);
      if (node == nullptr) return nullptr;
      // Code that differs between versions is looked up again after each select(), to be noticed.
      target = {address, recent_.reliance == Reliance{} ? serial_ : selection_, node};
    }
    return target.node;
  }
  // The same for the successor of a block, which remembers it if it holds everywhere.
  Node* link(Node& from, Address from_address, bool taken);
  [[nodiscard]] const code::Missing& missing() const { return *missing_; }

  // What the finder has answered since the last call.
  code::Lookups take_lookups() { return std::exchange(lookups_, {}); }

  Window window_at(Address address);
  const Node* prefix(const Node& node, std::uint64_t size) { return blocks_.prefix(node, size); }

 private:
  struct Windows {
    std::uint64_t serial = 0;
    std::vector<Window> sorted;
  };

  // Where returns and indirect branches have led lately, in whichever mapping.
  struct Target {
    Address address{};
    std::uint64_t serial = 0;
    Node* node = nullptr;
  };

  Node* find_block(Address address);
  Window find_window(Address address);

  const code::CodeFinder& finder_;
  code::Lookups lookups_;
  BlockCache blocks_;
  std::map<std::pair<CodeView, Mode>, Windows> views_;
  std::uint64_t serials_ = 0, serial_ = 0, selection_ = 0;
  Reliance reliance_;
  std::array<Target, 2048> targets_;
  CodeView view_;
  Mode mode_ = Mode::bits64;
  Windows* current_ = nullptr;
  Window recent_;  // has a section, or is empty
  const code::Missing* missing_ = nullptr;
};

}  // namespace ptsb::flow
