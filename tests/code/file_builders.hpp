// Makes the ELF files and jitdumps that tests search for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ptsb::test {

std::string u32(std::uint64_t value);  // its bytes in a file

class ElfBuilder {
 public:
  explicit ElfBuilder(std::uint16_t type) : type_(type) {}
  // A shared object with one page of `fill` at offset and address 0x1000.
  static ElfBuilder library(const std::string& build_id, char fill = '\x90');
  static ElfBuilder core_of(std::uint32_t pid);

  ElfBuilder& narrow();  // ELFCLASS32
  // A section and a segment. The first lies at offset 0x1000, and each starts a page.
  ElfBuilder& code(std::uint64_t address, const std::string& bytes,
                   const std::string& section = ".text");
  ElfBuilder& data(const std::string& section, const std::string& bytes);
  ElfBuilder& note(const std::string& owner, std::uint32_t type, const std::string& bytes);
  ElfBuilder& build_id(const std::string& id);
  // In the code added last; with no value, undefined.
  ElfBuilder& function(const std::string& name, std::uint64_t value);
  ElfBuilder& import(const std::string& name);
  // The 32-bit field at `offset` of the first code is a branch to this symbol.
  ElfBuilder& branch_to(const std::string& name, std::uint64_t offset);
  // As eu-strip makes a debug file: the segments stay, and the code sections lose their bytes.
  ElfBuilder& debug_only();

  [[nodiscard]] std::string bytes() const;

 private:
  struct Part {
    std::string name, bytes;
    std::uint32_t type = 0;
    std::uint64_t address = 0;
    bool is_code = false;
    std::uint32_t link = 0, info = 0;
  };
  [[nodiscard]] std::vector<Part> all_parts() const;
  [[nodiscard]] std::string word(std::uint64_t value) const;
  ElfBuilder& symbol(const std::string& name, std::uint64_t value, std::size_t section);

  std::uint16_t type_;
  bool narrow_ = false, debug_only_ = false;
  std::vector<Part> parts_;
  std::vector<std::string> symbol_names_{""};
  std::string notes_, symbols_ = std::string(24, '\0'), strings_{'\0'}, relocations_;
};

class JitdumpBuilder {
 public:
  struct Options {
    std::uint32_t pid = 0;
    bool tsc = true;
    bool big_endian = false;
  };
  explicit JitdumpBuilder(Options options);

  JitdumpBuilder& load(std::uint64_t time, std::uint64_t address, const std::string& name,
                       const std::string& code, const std::string& padding = {});
  JitdumpBuilder& move(std::uint64_t time, std::uint64_t from, std::uint64_t to,
                       std::uint64_t size);
  JitdumpBuilder& record(std::uint32_t type, std::uint64_t time, const std::string& body);
  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  [[nodiscard]] std::string number(std::uint64_t value, std::size_t size) const;

  Options options_;
  std::string bytes_;
  std::uint64_t loads_ = 0;
};

std::string little_endian(std::uint64_t value, std::size_t size);

}  // namespace ptsb::test
