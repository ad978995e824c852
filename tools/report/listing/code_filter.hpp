// Selects instructions by their function, address and file, as perf's -S and --dsos do.
#pragma once

#include <mutex>

#include "report/calls/function_filter.hpp"

namespace ptsb::report {

// All jobs share one.
class CodeFilter {
 public:
  // A word such as "add" is both a name and an address.
  struct Word {
    std::string text;
    bool is_name = true;
    std::optional<Address> address{};
  };

  // An address selects `range` bytes from there on. An empty list selects all.
  CodeFilter(std::vector<Word> symbols, std::uint64_t range, const std::vector<std::string>& files);

  bool selects(const Symbols& symbols, const CodePoint& point);
  // One for each word and file that has selected nothing.
  [[nodiscard]] std::vector<std::string> remarks() const;

 private:
  struct Wanted {
    Word word;
    FunctionFilter function;
    bool has_matched = false;
  };
  struct File {
    std::string name;
    bool has_matched = false;
  };

  bool selects_file(const CodeFile* file);

  std::mutex mutex_;
  std::vector<Wanted> wanted_;
  std::uint64_t range_;
  std::vector<File> files_;
  std::set<std::string> files_tried_;
};

}  // namespace ptsb::report
