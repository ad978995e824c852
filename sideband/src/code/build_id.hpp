// Compares build ids, which are kept as raw bytes, and lists those that a recording has for each
// file.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ptsb::code {

std::string to_hex(std::string_view id);

// perf keeps 20 bytes of an id: it cuts a longer one, and old versions pad a shorter one with
// zeros.
bool same_build(std::string_view one, std::string_view other);
// perf writes zeros where it could not read an id.
bool is_build_id(std::string_view id);
// "ab/cdef...", for each length that the id may have had before it was padded.
std::vector<std::string> build_id_paths(std::string_view id);

class RecordedIds {
 public:
  void add(const std::string& name, const std::string& id);
  // More than one if the name stood for several builds, as it does across containers.
  [[nodiscard]] const std::vector<std::string>& of(std::string_view name) const;

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> ids_;
};

}  // namespace ptsb::code
