# Starts a program without the C library, which would take a hundred thousand steps.
	.globl _start
	.type _start, @function
_start:
	mov (%rsp), %edi
	call main
	mov %eax, %edi
	mov $231, %eax
	syscall
	ud2
	.size _start, . - _start
	.section .note.GNU-stack, "", @progbits
