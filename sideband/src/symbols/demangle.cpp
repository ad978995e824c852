#include "symbols/demangle.hpp"

#include <algorithm>
#include <cctype>
#include <csetjmp>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

// Otherwise it declares basename() in a way that C++ rejects.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace ptsb::symbols {
namespace {

// The demanglers keep their state on the stack.
constexpr std::size_t longest_mangled = 4096;
// A name can refer back to its own parts, and so double in length every few bytes.
constexpr std::size_t longest_demangled = 16384;

// Calls a demangler with a callback and its argument. Empty if it fails or prints too much.
template <class Print>
std::string bounded_output(const Print& print) {
  struct Output {
    std::string text;
    std::jmp_buf too_long;
  };
  const auto output = std::make_unique<Output>();
  output->text.reserve(longest_demangled);
  // libiberty's callbacks have no other way to stop it.
  const demangle_callbackref append = [](const char* more, std::size_t size, void* opaque) {
    Output& to = *static_cast<Output*>(opaque);
    if (size > longest_demangled - to.text.size()) std::longjmp(to.too_long, 1);
    to.text.append(more, size);
  };
  if (setjmp(output->too_long) != 0) return {};
  return print(append, output.get()) != 0 ? std::string(output->text) : std::string();
}

// Measures a name's tree with every shared subtree expanded. libiberty walks all of that in search
// of parameter packs before it prints anything, so a bound on the output would not stop it.
class TreeSize {
 public:
  TreeSize(const void* nodes, std::size_t count)
      : first_(reinterpret_cast<std::uintptr_t>(nodes)), sizes_(count) {}

  // The nodes lie in one array, so what points elsewhere is a leaf's text or number.
  std::size_t of(const demangle_component* node) {
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(node) - first_;
    if (offset % sizeof *node != 0 || offset / sizeof *node >= sizes_.size()) return 0;
    std::size_t& size = sizes_[offset / sizeof *node];
    if (size != 0) return size;
    size = 1;
    if (has_one_field(node->type)) return size;
    return size = std::min(1 + of(node->u.s_binary.left) + of(node->u.s_binary.right), too_large);
  }

  static constexpr std::size_t too_large = 4 * longest_demangled;

 private:
  // The rest of such a node is not initialized.
  static bool has_one_field(demangle_component_type type) {
    return type == DEMANGLE_COMPONENT_BUILTIN_TYPE || type == DEMANGLE_COMPONENT_OPERATOR ||
           type == DEMANGLE_COMPONENT_TEMPLATE_PARAM || type == DEMANGLE_COMPONENT_FUNCTION_PARAM ||
           type == DEMANGLE_COMPONENT_NUMBER || type == DEMANGLE_COMPONENT_CHARACTER ||
           type == DEMANGLE_COMPONENT_UNNAMED_TYPE || type == DEMANGLE_COMPONENT_NAME ||
           type == DEMANGLE_COMPONENT_SUB_STD;
  }

  std::uintptr_t first_;
  std::vector<std::size_t> sizes_;
};

std::string from_cpp(const std::string& name) {
  void* nodes = nullptr;
  demangle_component* tree = cplus_demangle_v3_components(name.c_str(), DMGL_PARAMS, &nodes);
  if (tree == nullptr) return {};
  const std::unique_ptr<void, decltype(&std::free)> owner(nodes, &std::free);
  if (TreeSize(nodes, 2 * name.size()).of(tree) == TreeSize::too_large) return {};
  return bounded_output([&](demangle_callbackref append, void* output) {
    return cplus_demangle_print_callback(DMGL_PARAMS, tree, append, output);
  });
}

// libiberty loops over every lifetime of a Rust `for<'a, ...>` binder, even if it prints nothing.
bool may_have_huge_binder(std::string_view name) {
  constexpr std::ptrdiff_t most_digits = 2;
  const auto is_digit = [](unsigned char letter) { return std::isalnum(letter) != 0; };
  for (std::size_t at = 1; at < name.size(); ++at) {
    if (name[at] != 'G' || (name[at - 1] != 'F' && name[at - 1] != 'D')) continue;
    const std::string_view rest = name.substr(at + 1);
    const auto* end = std::ranges::find_if_not(rest, is_digit);
    if (end != rest.end() && *end == '_' && end - rest.begin() > most_digits) return true;
  }
  return false;
}

std::string from_rust(const std::string& name) {
  if (name.starts_with("_R") && may_have_huge_binder(name)) return {};
  return bounded_output([&](demangle_callbackref append, void* output) {
    return rust_demangle_callback(name.c_str(), 0, append, output);
  });
}

}  // namespace

std::string demangle(std::string_view name) {
  std::string mangled(name);
  if (name.size() > longest_mangled || !(name.starts_with("_Z") || name.starts_with("_R"))) {
    return mangled;
  }
  // Rust's older scheme is also valid C++, with a hash as its last part.
  std::string plain = from_rust(mangled);
  if (plain.empty()) plain = from_cpp(mangled);
  return plain.empty() ? mangled : plain;
}

}  // namespace ptsb::symbols
