#include "code/build_id.hpp"

#include <algorithm>

#include "support/escape.hpp"

namespace ptsb::code {
namespace {

constexpr std::size_t recorded_id_size = 20;

std::string_view significant_part(std::string_view id) {
  id = id.substr(0, recorded_id_size);
  return id.substr(0, id.find_last_not_of('\0') + 1);
}

}  // namespace

std::string to_hex(std::string_view id) { return pevent::support::hex(pevent::as_bytes(id)); }

bool same_build(std::string_view one, std::string_view other) {
  return significant_part(one) == significant_part(other);
}

bool is_build_id(std::string_view id) { return !significant_part(id).empty(); }

std::vector<std::string> build_id_paths(std::string_view id) {
  std::vector<std::string> paths;
  if (!is_build_id(id)) return paths;
  // Linkers make ids of 20, 16 or 8 bytes.
  for (const std::size_t size : {id.size(), recorded_id_size, std::size_t{16}, std::size_t{8}}) {
    std::string sized(id);
    sized.resize(size);
    const std::string path = to_hex(sized).insert(2, "/");
    if (same_build(sized, id) && std::ranges::count(paths, path) == 0) paths.push_back(path);
  }
  return paths;
}

void RecordedIds::add(const std::string& name, const std::string& id) {
  if (!is_build_id(id)) return;
  auto& known = ids_[name];
  // Two ids already make the name ambiguous. A few more are kept for the message.
  constexpr std::size_t most_kept = 8;
  const auto same = [&](const std::string& other) { return same_build(id, other); };
  if (known.size() < most_kept && std::ranges::none_of(known, same)) known.push_back(id);
}

const std::vector<std::string>& RecordedIds::of(std::string_view name) const {
  static const std::vector<std::string> none;
  const auto found = ids_.find(name);
  return found == ids_.end() ? none : found->second;
}

}  // namespace ptsb::code
