#include "machine.hpp"

#include "code/build_id.hpp"
#include "code/early_search.hpp"

namespace ptsb::test {

bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

model::Origin user_mapping(const std::string& name, const std::string& build_id,
                           std::uint64_t begin, std::uint64_t offset) {
  return {.begin = Address{begin},
          .end = Address{begin + 0x1000},
          .offset = offset,
          .name = name,
          .backing = model::backing_of(name),
          .build_id = build_id,
          .pid = the_process};
}

Machine::Machine() : search{.sysroot = scratch / "sysroot", .build_id_dir = scratch / "cache"} {
  std::filesystem::create_directory(search.sysroot);
  std::filesystem::create_directory(search.build_id_dir);
}

std::string Machine::put(const std::string& name, const std::string& content) const {
  return scratch.write("sysroot" + name, content);
}

std::string Machine::cache(const std::string& name, const std::string& id,
                           const std::string& content, const std::string& leaf,
                           const std::string& cache) const {
  const std::string hex = code::to_hex(id);
  const std::filesystem::path entry =
      scratch / (cache + "/.build-id/" + hex.substr(0, 2) + '/' + hex.substr(2));
  std::filesystem::create_directories(entry.parent_path());
  std::filesystem::remove(entry);
  std::filesystem::create_symlink("../.." + name + '/' + hex, entry);
  return scratch.write(cache + name + '/' + hex + '/' + leaf, content);
}

void Machine::link(const std::string& name, const std::string& target) const {
  const std::filesystem::path path = scratch / ("sysroot" + name);
  std::filesystem::create_directories(path.parent_path());
  std::filesystem::create_symlink(target, path);
}

code::CodeFinder& Machine::restart() {
  restart_with_jitdump({});
  return *finder;
}

std::vector<code::JitLoad> Machine::restart_with_jitdump(
    const std::optional<model::Origin>& announcement) {
  auto early = std::make_unique<code::EarlySearch>(search, facts);
  auto loads = announcement ? early->jit.loads(*announcement) : std::vector<code::JitLoad>();
  finder = std::make_unique<code::CodeFinder>(std::move(early), layout);
  return loads;
}

code::CodeRange Machine::locate(const model::Origin& origin, std::uint64_t into, Mode mode) {
  if (!finder) restart();
  const code::CodeRange located =
      finder->locate(origin, origin.begin + into, mode, the_process, true);
  if (located.missing != nullptr) detail = located.missing->detail;
  return located;
}

std::string Machine::found(const model::Origin& origin, Mode mode) {
  restart();
  const code::CodeRange located = locate(origin, 0, mode);
  return located.file != nullptr ? located.file->path : bytes_of(located);
}

std::string Machine::bytes_of(const code::CodeRange& located) {
  if (located.file == nullptr) return std::string(name(located.missing->cause));
  return std::string(
      pevent::as_text(located.file->bytes.subspan(located.offset, located.end - located.begin)));
}

}  // namespace ptsb::test
