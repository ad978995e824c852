#include "sideband/function_names.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <span>

#include "symbols/demangle.hpp"

namespace ptsb {
namespace {

constexpr std::string_view anonymous_namespace = "(anonymous namespace)";

// One of the scopes of a name, or its last part.
struct NamePart {
  std::string_view separator;  // before it
  std::string base;
  std::string_view arguments, parameters;  // with their brackets
  bool is_const = false;
};

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

std::string without_spaces(std::string_view text) {
  std::string kept(text);
  std::erase(kept, ' ');
  return kept;
}

// What a compiler appends to the symbol of a copy or a part of a function.
std::string_view without_clone_marks(std::string_view name) {
  for (const std::string_view mark :
       {" [clone .", ".isra.", ".constprop.", ".part.", ".lto_priv.", ".llvm.", ".localalias"}) {
    name = name.substr(0, name.find(mark, 1));
  }
  for (const std::string_view end : {".cold", ".abi0"}) {
    if (name.ends_with(end)) name.remove_suffix(end.size());
  }
  return name;
}

class NameSplitter {
 public:
  explicit NameSplitter(std::string_view name) : rest_(without_clone_marks(name)) {}

  std::vector<NamePart> parts() && {
    while (!rest_.empty()) take_next();
    return std::move(parts_);
  }

 private:
  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // An expression inside may have a lone angle bracket, but only within round ones.
  std::string_view take_bracketed() {
    const bool is_angled = rest_[0] == '<';
    int depth = 0, angles = 0;
    std::size_t size = 0;
    do {
      const char letter = rest_[size++];
      depth += letter == '(' || letter == '{' || letter == '[' ? 1 : 0;
      depth -= letter == ')' || letter == '}' || letter == ']' ? 1 : 0;
      if (is_angled && depth == 0)
        angles += letter == '<' ? 1 : letter == '>' && rest_[size - 2] != '-' ? -1 : 0;
    } while (size < rest_.size() && (depth > 0 || angles > 0));
    return take(size);
  }

  // The name of an operator may hold brackets, spaces or a whole type.
  void take_operator(NamePart& part) {
    part.base = take(std::string_view("operator").size());
    if (rest_.starts_with("()") || rest_.starts_with("[]")) {
      part.base += take(2);
    } else if (rest_.starts_with(' ')) {
      while (!rest_.empty() && rest_[0] != '(')
        rest_[0] == '<' ? void(take_bracketed()) : void(part.base += take(1));
    } else {
      part.base += take(rest_.find_first_not_of("+-*/%^&|~!=<>,"));
    }
    if (rest_.starts_with(" <")) take(1);
  }

  void take_next() {
    NamePart& part = parts_.back();
    const bool is_fresh = part.base.empty();
    if (rest_.starts_with("::") || (rest_[0] == '.' && !is_fresh && part.parameters.empty())) {
      parts_.push_back({take(rest_[0] == '.' ? 1 : 2)});
    } else if (rest_.starts_with("[abi:")) {
      take_bracketed();
    } else if (is_fresh && rest_.starts_with("operator") &&
               (rest_.size() == 8 || !is_word_letter(rest_[8]))) {
      take_operator(part);
    } else if (is_fresh && rest_.starts_with("{lambda(")) {
      const std::string_view lambda = take_bracketed();
      part.base = "{lambda" + std::string(lambda.substr(lambda.rfind(')') + 1));
    } else if (is_fresh && rest_.starts_with("(*") && rest_.find(">(") != std::string_view::npos) {
      take(2);  // a template that returns a function pointer is written inside that type
      rest_ = rest_.substr(0, rest_.rfind(")("));
    } else if (is_fresh && std::string_view("(<{").find(rest_[0]) != std::string_view::npos) {
      part.base = take_bracketed();  // an anonymous namespace, or a type in Rust or Go
    } else if (rest_[0] == '<') {
      part.arguments = take_bracketed();
    } else if (rest_[0] == '(') {
      part.parameters = take_bracketed();
    } else if (rest_[0] == ' ') {
      take_space(part);
    } else {
      part.base += take(1);
    }
  }

  // Only a template's name has a return type before it. Other names with spaces are not C++.
  void take_space(NamePart& part) {
    const bool is_qualifier =
        rest_.starts_with(" const") || rest_.starts_with(" volatile") || rest_.starts_with(" &");
    if (!part.parameters.empty() && is_qualifier) {
      part.is_const = take(rest_.find_first_of(":@")).starts_with(" const");
    } else if (rest_.find(">(") != std::string_view::npos) {
      take(1);
      parts_ = {{}};
    } else {
      part.base += take(rest_.size());
    }
  }

  std::string_view rest_;
  std::vector<NamePart> parts_{1};
};

std::string joined(std::span<const NamePart> parts, bool with_arguments) {
  std::string text;
  for (const NamePart& part : parts) {
    if (&part != parts.data()) text += part.separator;
    text += part.base;
    if (with_arguments) text += part.arguments;
  }
  return text;
}

bool is_anonymous(const NamePart& part) { return part.base == anonymous_namespace; }

// People write `const char*` and `unsigned` where a symbol has `char const*` and `unsigned int`.
std::string comparable(std::string_view text) {
  std::string kept = without_spaces(text);
  boost::replace_all(kept, "(void)", "()");
  boost::replace_all(kept, "unsignedint", "unsigned");
  const std::size_t size = kept.size();
  boost::erase_all(kept, "const");
  return kept + std::to_string(size);
}

bool fits(const NamePart& typed, const NamePart& part) {
  const auto is_same = [](std::string_view given, std::string_view whole) {
    return given.empty() || comparable(given) == comparable(whole);
  };
  // The name of a C function or an inlined one has no parameters.
  const bool omits_parameters = typed.parameters == "()" && part.parameters.empty();
  return !typed.base.empty() && without_spaces(typed.base) == without_spaces(part.base) &&
         is_same(typed.arguments, part.arguments) &&
         (omits_parameters || is_same(typed.parameters, part.parameters)) &&
         (!typed.is_const || part.is_const);
}

bool ends_with_parts(std::vector<NamePart> parts, std::vector<NamePart> typed) {
  const bool is_global = typed.size() > 1 && typed[0].base.empty();
  if (is_global) typed.erase(typed.begin());
  if (std::ranges::none_of(typed, is_anonymous)) std::erase_if(parts, is_anonymous);
  return (is_global ? typed.size() == parts.size() : typed.size() <= parts.size()) &&
         std::equal(typed.rbegin(), typed.rend(), parts.rbegin(), fits);
}

}  // namespace

std::string short_name(std::string_view name) { return joined(NameSplitter(name).parts(), false); }

FunctionPattern::FunctionPattern(std::string_view text) : text_(symbols::demangle(text)) {}

bool FunctionPattern::matches(std::string_view name) const {
  // The star of an operator is no wildcard.
  const std::vector<NamePart> typed = NameSplitter(text_).parts();
  const bool is_literal = (typed.back().base == "operator*" || typed.back().base == "operator*=") &&
                          text_.find('*') == text_.rfind('*');
  const auto is_matched = [&](const std::string& form) {
    return !is_literal && ::fnmatch(text_.c_str(), form.c_str(), 0) == 0;
  };
  if (name == text_ || is_matched(std::string(name))) return true;
  const std::vector<NamePart> parts = NameSplitter(name).parts();
  if (ends_with_parts(parts, typed)) return true;
  if (text_.find_first_of("*?[") == std::string::npos) return false;
  for (std::span<const NamePart> last = parts; !last.empty(); last = last.subspan(1)) {
    if (is_matched(joined(last, false)) || is_matched(joined(last, true))) return true;
  }
  return false;
}

}  // namespace ptsb
