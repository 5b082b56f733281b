/* Stands in for a kernel's BTF. The offsets are not the guest's, so only a relocated access finds the field. */

struct task_struct {
	char padding[24];
	int tgid;
	struct task_struct *real_parent;
};

struct file {
	char padding[200];
	unsigned int f_flags;
	int no_such_field;
};

struct file file;

struct task_struct *bpf_task_from_pid(int pid)
{
	return 0;
}

void bpf_task_release(struct task_struct *task)
{
}
