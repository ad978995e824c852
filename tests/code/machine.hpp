// A sysroot and a build-id cache to put files in, and questions to ask the finder.
#pragma once

#include <memory>

#include "code/code_finder.hpp"
#include "file_builders.hpp"
#include "support/scratch.hpp"

namespace ptsb::test {

inline constexpr Pid the_process{7};
inline const std::string build_a(20, '\xaa'), build_b(20, '\xbb');

model::Origin user_mapping(const std::string& name, const std::string& build_id = {},
                           std::uint64_t begin = 0x7f0000001000, std::uint64_t offset = 0x1000);

struct Machine {
  Machine();

  // Below the sysroot.
  std::string put(const std::string& name, const std::string& content) const;
  // As `perf buildid-cache` lays it out, in the folder `cache` of the scratch space.
  std::string cache(const std::string& name, const std::string& id, const std::string& content,
                    const std::string& leaf = "elf", const std::string& cache = "cache") const;
  void link(const std::string& name, const std::string& target) const;

  // A fresh finder for `search`, `facts` and `layout` as they are now.
  code::CodeFinder& restart();
  // The same, and gives the loads of the jitdump that a mapping announces.
  std::vector<code::JitLoad> restart_with_jitdump(const std::optional<model::Origin>& announcement);
  code::CodeRange locate(const model::Origin& origin, std::uint64_t into = 0,
                         Mode mode = Mode::bits64);
  // The path of the file that a fresh finder gives, or the cause that it names.
  std::string found(const model::Origin& origin, Mode mode = Mode::bits64);
  // The bytes of an answer, or its cause.
  static std::string bytes_of(const code::CodeRange& located);

  Scratch scratch;
  CodeSearch search;
  code::RecordedFacts facts;
  code::RecordedLayout layout{
      .last_mappings = [](Pid) { return std::optional(std::vector<model::Mapping>()); }};
  model::Origin& kernel = layout.kernel;  // the recorded boot
  std::unique_ptr<code::CodeFinder> finder;
  std::string detail;  // of the last answer without a file
};

bool mentions(std::string_view text, std::string_view part);

}  // namespace ptsb::test
