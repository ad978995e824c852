// Holds the product's #include lines to the table of folders in docs/architecture.md.
#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <fstream>
#include <map>
#include <set>

#include "support/scratch.hpp"

namespace ptsb::test {
namespace {

using SourcePath = std::filesystem::path;  // from the top of the tree
using FolderUses = std::map<SourcePath, std::set<SourcePath>>;

// Each layer may use those that it names, and all that they may use.
const std::map<std::string, std::vector<std::string>> layers{
    {"pevent/include", {}},
    {"pevent/src", {"pevent/include"}},
    {"sideband/include", {"pevent/include"}},
    {"sideband/src/synth", {"sideband/include", "pevent/src"}},
    {"sideband/src/model", {"sideband/include", "pevent/src"}},
    {"sideband/src/plugin", {"sideband/src/model"}},
    {"sideband/src/code", {"sideband/src/model"}},
    {"sideband/src/timeline", {"sideband/src/code"}},
    {"sideband/src/packets", {"sideband/src/timeline"}},
    {"sideband/src/recording", {"sideband/src/packets"}},
    {"sideband/src/perf", {"sideband/src/recording"}},
    {"sideband/src/walk", {"sideband/src/perf"}},
    {"sideband/src/place", {"sideband/src/walk"}},
    {"sideband/src/deliver", {"sideband/src/place"}},
    {"sideband/src/symbols", {"sideband/src/deliver"}},
    {"sideband/src/stacks", {"sideband/src/symbols"}},
    {"sideband/src/profile", {"sideband/src/stacks"}},
    {"sideband/src/pack", {"sideband/src/symbols"}},
    {"sideband/src/c", {"sideband/src/profile", "sideband/src/pack", "sideband/src/plugin"}},
    // The command is an ordinary client of sideband/.
    {"tools", {"sideband/include", "pevent/src"}}};

std::string layer_of(const SourcePath& file) {
  BOOST_TEST_REQUIRE(!file.empty(), "a source lies in no layer");
  return layers.contains(file) ? file.string() : layer_of(file.parent_path());
}

bool may_use(const std::string& layer, const std::string& other) {
  return layer == other || std::ranges::any_of(layers.at(layer), [&](const std::string& lower) {
           return may_use(lower, other);
         });
}

// Each source, with each header of the product that it includes.
std::set<std::pair<SourcePath, SourcePath>> product_includes() {
  const WorkingIn top(PTSB_SOURCE_DIR);
  std::set<std::pair<SourcePath, SourcePath>> found;
  for (const char* part : {"pevent", "sideband", "tools"}) {
    for (const SourcePath& source : std::filesystem::recursive_directory_iterator(part)) {
      std::ifstream text(source);
      for (std::string line; std::getline(text, line);) {
        if (!line.starts_with("#include ")) continue;
        const std::size_t start = line.find_first_of("\"<") + 1;
        const std::string name = line.substr(start, line.find_first_of("\">", start) - start);
        for (const SourcePath& root :
             std::vector<SourcePath>{source.parent_path(), "pevent/include", "pevent/src",
                                     "sideband/include", "sideband/src", "tools"}) {
          if (is_regular_file(root / name)) found.emplace(source, (root / name).lexically_normal());
        }
      }
    }
  }
  // The one exception: the C header takes its error codes and two structs from the other.
  BOOST_TEST(found.erase({"pevent/include/pevent.h", "sideband/include/libipt-sb.h"}) == 1U);
  return found;
}

void add_reachable(FolderUses& uses, const SourcePath& from, std::set<SourcePath>& reached) {
  for (const SourcePath& next : uses[from]) {
    if (reached.insert(next).second) add_reachable(uses, next, reached);
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(the_command_has_no_private_header_of_sideband_on_its_include_path) {
  const std::string folders = PTSB_TOOL_INCLUDES " ";
  BOOST_TEST(folders.find("/sideband/include ") != std::string::npos, folders);
  BOOST_TEST(folders.find("/sideband/src") == std::string::npos, folders);
}

BOOST_AUTO_TEST_CASE(dependencies_run_one_way) {
  const auto includes = product_includes();
  FolderUses uses;
  for (const auto& [source, header] : includes) {
    // Each stage gets its share through access.hpp.
    BOOST_TEST((header != "sideband/src/recording/parts.hpp" ||
                source.parent_path() == header.parent_path()),
               source << " takes all of a recording");
    BOOST_TEST(may_use(layer_of(source), layer_of(header)), source << " may not use " << header);
    uses[source.parent_path()].insert(header.parent_path());
  }
  for (const auto& [source, header] : includes) {
    if (source.parent_path() == header.parent_path()) continue;
    std::set<SourcePath> reached;
    add_reachable(uses, header.parent_path(), reached);
    BOOST_TEST(!reached.contains(source.parent_path()),
               source << " uses " << header << ", in a cycle of folders");
  }
}

}  // namespace ptsb::test
