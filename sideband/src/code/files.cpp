#include "code/files.hpp"

#include <sys/mman.h>

#include "code/once.hpp"

namespace ptsb::code {

Opened Files::open(const Location& location) {
  auto resolved = pevent::support::resolve(location);
  if (resolved.path.empty()) return {.problem = std::move(resolved.problem)};
  return once(by_path_, resolved.path, [&]() -> Opened {
    auto mapped = pevent::support::MappedFile::open(resolved.path);
    if (!mapped) return {.problem = mapped.error().message()};
    try {
      return {.file = &keep(resolved.path, *std::move(mapped))};
    } catch (const pevent::Exception& changed) {
      return {.problem = changed.what()};
    }
  });
}

const File& Files::hold(pevent::Bytes bytes) {
  const std::string name = "code in memory";
  pevent::support::Descriptor memory(::memfd_create("ptsb", MFD_CLOEXEC));
  if (!memory) throw pevent::Exception(pevent::support::system_error(name, "create"));
  while (!bytes.empty()) {
    const ssize_t written = ::write(memory.get(), bytes.data(), bytes.size());
    if (written <= 0) throw pevent::Exception(pevent::support::system_error(name, "write"));
    bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
  const int number = memory_files_.emplace_back(std::move(memory)).get();
  return keep("/proc/self/fd/" + std::to_string(number),
              pevent::support::MappedFile::map(number, name).value());
}

const File& Files::keep(std::string path, pevent::support::MappedFile mapped) {
  const auto& mapping = mappings_.emplace_back(std::move(mapped));
  const pevent::Bytes bytes = mapping.bytes();
  return files_.emplace_back(
      File{std::move(path), bytes, ElfFile::read(bytes, &mapping), &mapping});
}

}  // namespace ptsb::code
