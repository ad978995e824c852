#include "file/bpf_programs.hpp"

namespace pevent {
namespace {

// The bits that say which arrays perf has fetched.
constexpr u64 bpf_code_array = 1U << 0, bpf_address_array = 1U << 3, bpf_length_array = 1U << 4;
constexpr u64 bpf_function_arrays = bpf_code_array | bpf_address_array | bpf_length_array;

// One program: the kernel's bpf_prog_info, and the arrays that it points to.
struct StoredProgram {
  u64 arrays = 0;
  Bytes info{}, data{};
};

void describe(auto& v, StoredProgram& r) {
  const u64 info_size = v.count("a program", u32{}, r.info.size());
  const u64 data_size = v.count("a program", u32{}, r.data.size());
  v("a program", r.arrays);
  v.bytes("a program", r.info, info_size);
  v.bytes("a program", r.data, data_size);
}

// The start of bpf_prog_info. perf has turned its pointers into offsets in the data.
struct ProgramInfo {
  u32 id = 0, code_size = 0, address_count = 0, length_count = 0;
  u64 code = 0, addresses = 0, lengths = 0;
};

void describe(auto& v, ProgramInfo& r) {
  v.reserved(4);
  v("id", r.id);
  v.reserved(8);
  v("jited_prog_len", r.code_size);
  v.reserved(4);
  v("jited_prog_insns", r.code);
  v.reserved(72);
  v("nr_jited_ksyms", r.address_count);
  v("nr_jited_func_lens", r.length_count);
  v("jited_ksyms", r.addresses);
  v("jited_func_lens", r.lengths);
}

// The kernel hides an array by clearing its pointer, from which perf then subtracts an address.
bool is_hidden_array(u64 offset) { return static_cast<std::int64_t>(offset) < 0; }

// False if the program is damaged.
bool read_program(const StoredProgram& stored, const Layout& layout,
                  Features::BpfProgram& program) {
  ProgramInfo info;
  Decoder fields(stored.info, layout);
  describe(fields, info);
  program.id = info.id;
  if ((stored.arrays & bpf_function_arrays) != bpf_function_arrays) return true;
  if (!fields.ok()) return false;
  if (info.code_size == 0 || is_hidden_array(info.code) || is_hidden_array(info.addresses))
    return true;
  if (info.address_count != info.length_count) return false;

  Decoder code(stored.data, layout, info.code);
  Decoder addresses(stored.data, layout, info.addresses);
  Decoder lengths(stored.data, layout, info.lengths);
  std::vector<Features::BpfFunction> functions;
  u64 code_size = 0;
  while (functions.size() < info.address_count) {
    Features::BpfFunction& function = functions.emplace_back();
    u32 length = 0;
    addresses("address", function.address);
    lengths("length", length);
    code.bytes("code", function.code, length);
    if (!addresses.ok() || !lengths.ok() || !code.ok() || length > ~raw(function.address))
      return false;
    code_size += length;
  }
  // With one wrong length, every later function would get the wrong bytes.
  if (!functions.empty() && code_size != info.code_size) return false;
  program.functions = std::move(functions);
  return true;
}

void write_program(Encoder& out, const Features::BpfProgram& program) {
  std::vector<u8> fields, data;
  Encoder arrays(data, out.layout);
  ProgramInfo info{.id = program.id};
  info.address_count = info.length_count = static_cast<u32>(program.functions.size());
  for (const auto& function : program.functions) arrays("address", function.address);
  info.lengths = arrays.position();
  for (const auto& function : program.functions) arrays.count("code", u32{}, function.code.size());
  arrays.align();
  info.code = arrays.position();
  for (const auto& function : program.functions)
    arrays.bytes("code", function.code, function.code.size());
  info.code_size = static_cast<u32>(arrays.position() - info.code);
  arrays.align();

  Encoder info_out(fields, out.layout);
  describe(info_out, info);
  StoredProgram stored{bpf_function_arrays, fields, data};
  describe(out, stored);
}

}  // namespace

void read_bpf_programs(Decoder& in, std::vector<Features::BpfProgram>& programs) {
  programs.clear();
  bool all_fit = true;
  for (u64 left = in.count("programs", u32{}, 0); left != 0; --left) {
    StoredProgram stored;
    describe(in, stored);
    if (!in.ok()) return;
    all_fit = read_program(stored, in.layout, programs.emplace_back()) && all_fit;
  }
  in.require(all_fit, "a program", "has functions that do not fit its data");
}

void write_bpf_programs(Encoder& out, const std::vector<Features::BpfProgram>& programs) {
  out.count("programs", u32{}, programs.size());
  for (const Features::BpfProgram& program : programs) write_program(out, program);
}

}  // namespace pevent
