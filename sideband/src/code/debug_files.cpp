#include "code/debug_files.hpp"

#include <boost/crc.hpp>
#include <cstring>

#include "support/location.hpp"

namespace ptsb::code {
namespace {

struct DebugLink {
  std::string name;
  std::uint32_t checksum = 0;
};

std::optional<DebugLink> debug_link_of(const ElfFile& elf) {
  const ElfFile::Section* section = elf.section(".gnu_debuglink");
  DebugLink link;
  if (section == nullptr || section->bytes.size() <= sizeof link.checksum) return {};
  const std::string_view text = as_text(section->bytes);
  link.name = text.substr(0, text.find('\0'));
  std::memcpy(&link.checksum, section->bytes.last(sizeof link.checksum).data(),
              sizeof link.checksum);
  return link;
}

std::uint32_t checksum_of(pevent::Bytes bytes) {
  boost::crc_32_type crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return static_cast<std::uint32_t>(crc.checksum());
}

}  // namespace

const File* find_debug_file(Search& search, const Use& use) {
  const File& code = *use.source;
  if (!code.elf) return nullptr;
  const Places& places = search.places();
  std::vector<Location> locations = places.package_links(code.build_id(), ".debug");
  for (const Location& entry : places.cache_entries(code.build_id())) {
    locations.push_back(below(entry, "debug"));
  }
  const std::string path(model::without_deleted_mark(use.code.name));
  const std::string folder(pevent::support::folder_name(path));
  const auto link = debug_link_of(*code.elf);
  if (link) {
    for (const std::string& where : {folder, folder + "/.debug", "/usr/lib/debug" + folder}) {
      locations.push_back(below(places.at_path(where), link->name));
    }
  }
  locations.push_back(places.at_path("/usr/lib/debug" + path + ".debug"));
  locations.push_back(places.at_path("/usr/lib/debug" + path));

  for (const Location& location : locations) {
    const File* file = search.files().open(location).file;
    if (file == nullptr || file == &code || !file->elf) continue;
    if (code.build_id().empty() ? link && checksum_of(file->bytes) == link->checksum
                                : file->build_id() == code.build_id()) {
      return file;
    }
  }
  return nullptr;
}

}  // namespace ptsb::code
